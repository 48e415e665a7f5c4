/* The dequantiser: in byte lanes where the codec and the scales allow, and otherwise in f32. */
#include "cpu/mx/simd/byte_decoder.h"
#include "cpu/mx/simd/float_decoder.h"
#include "cpu/tier.h"

enum { CHUNK_CELLS = 256 };

static void decode_cells(const mxk_mx_codec *codec, const decode_run *run) {
    WITH_DTYPE(codec->dtype, decode, CELL_SHIFT, codec, *run);
}

/* The last cell of a span, where that is only half a step, goes through a copy. */
static void decode_last_cell(const mxk_mx_codec *codec, const decode_run *run) {
    const int code_shift = codec->element.bits == 4, size = mxk_float_bytes(codec->dtype);
    uint8_t padded[STEP] = {0}, decoded[STEP * sizeof(float)];
    const float scales[2] = {run->scales[run->count >> CELL_SHIFT], 0};
    memcpy(padded, run->codes + (run->count >> code_shift), CELL >> code_shift);
    decode_cells(codec, &(decode_run){padded, scales, scales, decoded, STEP, 0, false, false});
    memcpy(run->values + run->count * size, decoded, (size_t)CELL * (size_t)size);
}

/* A scale for each cell of `blocks` blocks, and then repeats of the first up to a whole vector. */
static void spread_scales(const uint8_t *scales, int64_t blocks, int cells_per_block,
                          uint8_t spread[CHUNK_CELLS]) {
    if (blocks * cells_per_block < CHUNK_CELLS) memset(spread, scales[0], CHUNK_CELLS);
    if (cells_per_block == 1) {
        memcpy(spread, scales, (size_t)blocks);
        return;
    }
    int64_t block = 0;
    for (; cells_per_block == 2 && block + STEP <= mxk_min(blocks, CHUNK_CELLS / 2);
         block += STEP) {
        const vec words = load_u8_as_16(scales + block);
        vec_store(spread + 2 * block, words | shl16(words, 8));
    }
    for (uint8_t *cell = spread + block * cells_per_block; block < blocks; block++)
        for (int i = 0; i < cells_per_block; i += 2) {
            *cell++ = scales[block];
            *cell++ = scales[block];
        }
}

static void decode_in_floats(const mxk_mx_codec *codec, const uint8_t *cell_scales,
                             decode_run run) {
    alignas(VEC_BYTES) float values[CHUNK_CELLS], folded[CHUNK_CELLS];
    const int64_t count = run.count;
    run.fast_path_ok = decode_scales(codec, cell_scales, count >> CELL_SHIFT, values, folded);
    run.scales = values;
    run.folded = folded;
    run.count &= -STEP;
    decode_cells(codec, &run);
    if (run.count < count) decode_last_cell(codec, &run);
}

/* Fills the rows that a span needs, by decoding every code under each of its scales. False if the
 * span is too short to repay that. */
static bool fill_nibble_rows(const mxk_mx_codec *codec, const uint8_t *scales, int64_t blocks,
                             nibble_rows *rows) {
    const byte_range used = find_byte_range(scales, blocks);
    const int64_t cells = blocks * codec->block_size >> CELL_SHIFT;
    if (used.high - used.low >= cells / 4) return false;

    alignas(VEC_BYTES) uint8_t codes[VEC_LANES * CELL / 2], row_scales[VEC_LANES];
    alignas(VEC_BYTES) uint8_t values[VEC_LANES * CELL * 2];
    for (size_t i = 0; i < sizeof codes; i++) codes[i] = (uint8_t)(0x10 + 0x22 * (i % 8));
    for (int first = used.low & -VEC_LANES; first <= used.high; first += VEC_LANES) {
        /* An unused lane with a larger scale could rule out the fast loop. */
        for (int i = 0; i < VEC_LANES; i++) row_scales[i] = (uint8_t)mxk_min(first + i, used.high);
        decode_in_floats(
            codec, row_scales,
            (decode_run){.codes = codes, .values = values, .count = sizeof values / 2});
        set_nibble_rows(rows, first, VEC_LANES, values);
    }
    return true;
}

static void dequantize_span(const mxk_mx_codec *codec, const mxk_rect *rect,
                            const uint8_t *scales) {
    const int code_shift = codec->element.bits == 4, size = mxk_float_bytes(codec->dtype);
    const int cells_per_block = codec->block_size >> CELL_SHIFT;
    const int64_t all_blocks = rect->width / codec->block_size;
    const int64_t chunk_blocks = CHUNK_CELLS / cells_per_block;
    nibble_rows rows;
    const bool has_rows =
        code_shift && size == 2 && fill_nibble_rows(codec, scales, all_blocks, &rows);
    alignas(VEC_BYTES) uint8_t spread[CHUNK_CELLS];
    for (int64_t block = 0; block < all_blocks; block += chunk_blocks) {
        const int64_t blocks = mxk_min(chunk_blocks, all_blocks - block);
        const int64_t at = block * codec->block_size;
        const decode_run run = {.codes = rect->source + (at >> code_shift),
                                .values = rect->target + at * size,
                                .count = blocks * codec->block_size,
                                .ahead = rect->next,
                                .stream = rect->stream};
        const bool whole = run.count % VEC_BYTES == 0;
        spread_scales(scales + block, blocks, cells_per_block, spread);
        if (whole && has_rows)
            look_up_nibbles(&rows, spread, run);
        else if (!whole || !widen_to_bf16(&codec->element, CELL_SHIFT,
                                          widening_for(codec, scales + block, blocks), spread, run))
            decode_in_floats(codec, spread, run);
    }
}

static decode_run line_of(const mxk_rect *rect, int64_t line) {
    /* Prefetch two lines down, which for the last two is in the next rectangle. */
    const int64_t down = 2 * rect->source_pitch, height = rect->lines * rect->source_pitch;
    return (decode_run){.codes = rect->source + line * rect->source_pitch,
                        .values = rect->target + line * rect->target_pitch,
                        .count = rect->width,
                        .ahead = line + 2 < rect->lines ? down : rect->next + down - height,
                        .stream = rect->stream};
}

static void dequantize_columns(const mxk_mx_codec *codec, const mxk_rect *rect,
                               const uint8_t *scales) {
    int64_t line = 0;
    const widening how = widening_for(codec, scales, rect->width);
    while (line < rect->lines &&
           widen_to_bf16(&codec->element, CELL_SHIFT_COLUMNS, how, scales, line_of(rect, line)))
        line++;
    if (line == rect->lines) return;

    alignas(VEC_BYTES) float values[MXK_MAX_COLUMNS], folded[MXK_MAX_COLUMNS];
    const bool fast_path_ok = decode_scales(codec, scales, rect->width, values, folded);
    for (; line < rect->lines; line++) {
        decode_run run = line_of(rect, line);
        run.scales = values;
        run.folded = folded;
        run.fast_path_ok = fast_path_ok;
        WITH_DTYPE(codec->dtype, decode, CELL_SHIFT_COLUMNS, codec, run);
    }
}

void TIER(mxk_install_dequantize)(mxk_microkernels *table) {
    table->dequantize_span = dequantize_span;
    table->dequantize_columns = dequantize_columns;
}
