/* The CPU driver of mxk_mx_dequantize. */
#include "core/status.h"
#include "cpu/cpu.h"
#include "cpu/mx/scales.h"

static void dequantize_tile(const mxk_tile *tile, void *state) {
    (void)state;
    const mxk_tiling *tiling = tile->tiling;
    mxk_stage stage;
    alignas(64) uint8_t scales[MXK_TILE_BLOCKS];
    mxk_load_scales(tile, scales);
    for (int part = 0; part < tile->parts; part++) {
        const mxk_rect rect = mxk_tile_open(tile, part, &stage);
        if (tiling->blocks_run_down)
            tiling->kernels->dequantize_columns(&tiling->codec, &rect, scales);
        else
            tiling->kernels->dequantize_span(&tiling->codec, &rect, scales);
        mxk_tile_close(tile, part, &rect);
    }
}

mxk_status mxk_cpu_mx_dequantize(const mxk_context *context, const void *job) {
    const mxk_mx_job *mx = job;
    float global;
    MXK_TRY(mxk_read_global_scale(mx, &global));
    if (mxk_numel(mx->source) == 0) return MXK_OK;
    mxk_tiling tiling;
    mxk_tiling_init(&tiling, context, mx);
    tiling.codec.global = global;
    mxk_for_each_tile(&tiling, context, dequantize_tile, NULL);
    return MXK_OK;
}
