/* Quantises along the last axis of a tensor that never exists as a whole: another driver makes it
 * piece by piece, and passes each piece while that is still in cache. */
#ifndef MXKIT_CPU_MX_QUANTIZE_STREAM_H
#define MXKIT_CPU_MX_QUANTIZE_STREAM_H

#include "cpu/mx/tiles.h"

/* The largest piece: 1024 scales, in the smallest blocks of 16. */
enum { MXK_STREAM_ELEMENTS = 16 * 1024 };

/* Checks the global scale. If that passes, writes what does not depend on the values: the padding
 * and global_scale_out. */
mxk_status mxk_quantize_stream_begin(mxk_tiling *tiling, const mxk_context *context,
                                     const mxk_mx_job *job);

/* The length of the longest piece from element `first` on, of at most `most`, which is a block or
 * more. A piece starts at a block, and is whole lines or lies within one. */
int64_t mxk_quantize_stream_next(const mxk_tiling *tiling, int64_t first, int64_t most);

/* Any thread may quantise any piece. As many bytes at `upcoming` are prefetched meanwhile. */
void mxk_quantize_stream(const mxk_tiling *tiling, const uint8_t *values, int64_t first,
                         int64_t count, const uint8_t *upcoming);

#endif
