#include "cpu/mx_feed.h"

#include "core/status.h"
#include "cpu/mx_scales.h"
#include "cpu/mx_search.h"

mxk_status mxk_feed_begin(mxk_sheet *sheet, const mxk_context *context, const mxk_mx_job *job) {
    float global;
    MXK_TRY(mxk_read_global_scale(job, &global));
    if (job->global_scale_out) mxk_store_float(MXK_F32, job->global_scale_out, 0, global);
    if (mxk_numel(job->source) == 0) return MXK_OK;
    mxk_sheet_init(sheet, context, job);
    sheet->codec.global = global;
    sheet->codec.inverse_global = 1 / global;
    mxk_zero_scale_padding(context, job);
    return MXK_OK;
}

/* Where no block is short, the sheet is a single line. */
int64_t mxk_feed_piece(const mxk_sheet *sheet, int64_t first, int64_t most) {
    const int64_t column = first % sheet->width, rest = sheet->width - column;
    if (rest > most) return mxk_round_down(most, sheet->block_width);
    return column ? rest : mxk_round_down(most, sheet->width);
}

static void quantize_short_block(const mxk_sheet *sheet, const uint8_t *values, int64_t count,
                                 uint8_t *codes, uint8_t *scale) {
    uint8_t padded[MXK_LARGEST_BLOCK * sizeof(float)], encoded[MXK_LARGEST_BLOCK];
    const int64_t size = mxk_float_bytes(sheet->codec.dtype);
    memset(padded, mxk_padding_byte(&sheet->codec), (size_t)(sheet->block_width * size));
    memcpy(padded, values, (size_t)(count * size));
    const mxk_rect rect = {
        .source = padded, .target = encoded, .lines = 1, .width = sheet->block_width};
    mxk_quantize_span(sheet->kernels, &sheet->codec, &rect, scale);
    memcpy(codes, encoded, (size_t)(count * sheet->target_bits / 8));
}

void mxk_feed(const mxk_sheet *sheet, const uint8_t *values, int64_t first, int64_t count,
              const uint8_t *upcoming) {
    const int64_t size = mxk_float_bytes(sheet->codec.dtype), block = sheet->block_width;
    const int64_t line = first / sheet->width, column = first % sheet->width;
    const int64_t columns = mxk_min(count, sheet->width - column), blocks = columns / block;
    const int64_t whole = blocks * block, rest = columns - whole;
    int64_t first_scale = line * sheet->scales_across + column / block;
    for (int64_t at = 0; at < count; at += columns, first_scale += sheet->scales_across) {
        alignas(64) uint8_t scales[MXK_FEED_ELEMENTS / 16];
        const mxk_rect rect = {
            .source = values + at * size,
            .target = (uint8_t *)sheet->job->target->data + (first + at) * sheet->target_bits / 8,
            .lines = 1,
            .width = whole,
            .stream = sheet->stream,
            .next = (int64_t)((uintptr_t)upcoming - (uintptr_t)values),
        };
        if (whole) mxk_quantize_span(sheet->kernels, &sheet->codec, &rect, scales);
        if (rest)
            quantize_short_block(sheet, rect.source + whole * size, rest,
                                 rect.target + whole * sheet->target_bits / 8, scales + blocks);
        mxk_store_scale_range(sheet, first_scale, blocks + (rest > 0), scales);
    }
}
