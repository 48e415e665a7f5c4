/* The CPU driver of mxk_mx_dequantize. */
#include "core/status.h"
#include "cpu/cpu.h"
#include "cpu/mx/scales.h"

static void dequantize_tile(const mxk_tile *tile, void *state) {
    (void)state;
    const mxk_sheet *sheet = tile->sheet;
    mxk_stage stage;
    alignas(64) uint8_t scales[MXK_TILE_BLOCKS];
    mxk_load_scales(tile, scales);
    for (int part = 0; part < tile->parts; part++) {
        const mxk_rect rect = mxk_tile_open(tile, part, &stage);
        if (sheet->blocks_run_down)
            sheet->kernels->dequantize_columns(&sheet->codec, &rect, scales);
        else
            sheet->kernels->dequantize_span(&sheet->codec, &rect, scales);
        mxk_tile_close(tile, part, &rect);
    }
}

mxk_status mxk_cpu_mx_dequantize(const mxk_context *context, const void *job) {
    const mxk_mx_job *mx = job;
    float global;
    MXK_TRY(mxk_read_global_scale(mx, &global));
    if (mxk_numel(mx->source) == 0) return MXK_OK;
    mxk_sheet sheet;
    mxk_sheet_init(&sheet, context, mx);
    sheet.codec.global = global;
    mxk_for_each_tile(&sheet, context, dequantize_tile, NULL);
    return MXK_OK;
}
