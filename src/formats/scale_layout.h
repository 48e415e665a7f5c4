/* Where each block's scale byte lies. */
#ifndef MXKIT_FORMATS_SCALE_LAYOUT_H
#define MXKIT_FORMATS_SCALE_LAYOUT_H

#include <mxkit/mx.h>

#include "core/common.h"

/* cuBLAS's tile: 128 lines by 4 blocks, with line r at byte r % 32 * 16 + r / 32 * 4. */
enum { MXK_SWIZZLE_LINES = 128, MXK_SWIZZLE_BLOCKS = 4, MXK_SWIZZLE_BYTES = 512 };

/* The scales of a tensor seen as [outer, axis, inner]: each of its outer * inner lines has
 * `blocks` of them, and room for `padded_blocks`. */
typedef struct mxk_scale_grid {
    mxk_scale_layout layout;
    int64_t outer, blocks, inner;
    int64_t padded_blocks;
} mxk_scale_grid;

MXK_SHARED int64_t mxk_scale_offset(const mxk_scale_grid *grid, int64_t outer, int64_t block,
                                    int64_t inner) {
    const int64_t row = outer * grid->padded_blocks, line = outer * grid->inner + inner;
    switch (grid->layout) {
    case MXK_SCALE_LAYOUT_PAIRED:
        return (row + (block & ~1)) * grid->inner + 2 * inner + (block & 1);
    case MXK_SCALE_LAYOUT_SWIZZLED:
        return (line & ~127) * grid->padded_blocks + (block >> 2) * MXK_SWIZZLE_BYTES +
               (line & 31) * 16 + (line >> 5 & 3) * 4 + (block & 3);
    default: return (row + block) * grid->inner + inner;
    }
}

#endif
