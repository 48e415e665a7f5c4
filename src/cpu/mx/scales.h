/* Moves scales between a tile's flat array and the job's layout, and reads the global scale. */
#ifndef MXKIT_CPU_MX_SCALES_H
#define MXKIT_CPU_MX_SCALES_H

#include "cpu/mx/tiles.h"

/* `scales` holds a byte for each block of the tile's rectangle, from left to right. */
void mxk_store_scales(const mxk_tile *tile, uint8_t *scales);
void mxk_load_scales(const mxk_tile *tile, uint8_t *scales);

/* The same `across` scales of each of `bands`, from the plain layout's offset `first` on. */
void mxk_store_band_scales(const mxk_tiling *tiling, int64_t first, int64_t bands, int64_t across,
                           uint8_t *scales);

/* Zeroes the layout's padding, and may zero more: call it before any scale is stored. */
void mxk_zero_scale_padding(const mxk_context *context, const mxk_mx_job *job);

/* The job's global scale, or 1 if it has none. */
mxk_status mxk_read_global_scale(const mxk_mx_job *job, float *global);

#endif
