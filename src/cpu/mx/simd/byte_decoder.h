/* Decodes to 16-bit values in byte lanes, VEC_BYTES elements to a step, with no floating point. */
#ifndef MXKIT_CPU_MX_SIMD_BYTE_DECODER_H
#define MXKIT_CPU_MX_SIMD_BYTE_DECODER_H

#include "cpu/mx/simd/byte_range.h"
#include "cpu/mx/simd/decode_run.h"
#include "cpu/vec/values.h"
#include "formats/mx.h"

/* Stores the two vectors of 16-bit values that were zipped from one of bytes. */
MXK_INLINE void store_zipped(uint8_t *values, vec first, vec second, store_mode mode) {
    put_bytes(values, zip_sixteens(first, second, false), VEC_BYTES, mode);
    put_bytes(values + VEC_BYTES, zip_sixteens(first, second, true), VEC_BYTES, mode);
}

/* Under one scale FP4 has only 16 values. These are their low and high bytes, by scale and code. */
typedef struct nibble_rows {
    alignas(VEC_BYTES) uint8_t low[256][16], high[256][16];
} nibble_rows;

static inline void set_nibble_rows(nibble_rows *rows, int first, int count, const uint8_t *values) {
    for (int64_t row = 0; row < count; row += VEC_BYTES / 32) {
        const vec split = deinterleave(vec_load(values + 32 * row));
        memcpy(rows->low[first + row], &split, VEC_BYTES / 2);
        memcpy(rows->high[first + row], (const uint8_t *)&split + VEC_BYTES / 2, VEC_BYTES / 2);
    }
}

MXK_INLINE void look_up_nibbles(const nibble_rows *rows, const uint8_t *cell_scales,
                                decode_run run) {
    const store_mode mode = store_mode_for(run.values, VEC_BYTES, run.stream);
    for (int64_t at = 0; at < run.count; at += VEC_BYTES, cell_scales += VEC_BYTES / CELL) {
        prefetch(run.codes, (at >> 1) + run.ahead, 1);
        const vec pairs = load_u8_as_16(run.codes + (at >> 1));
        const vec codes = (pairs | shl16(pairs, 4)) & splat8(15);
        const vec low = lookup16(load_sixteens(rows->low, cell_scales), codes);
        const vec high = lookup16(load_sixteens(rows->high, cell_scales), codes);
        store_zipped(run.values + 2 * at, zip(low, high, 1, false), zip(low, high, 1, true), mode);
    }
}

/* widen_to_bf16 takes FP6 and FP8, under scales that keep every value normal. Blocks of zeros have
 * lower scales, so under those it checks that every code is a zero. */
typedef enum widening { CANNOT_WIDEN, WIDENS, WIDENS_ZEROS } widening;

static inline widening widening_for(const mxk_mx_codec *codec, const uint8_t *scales,
                                    int64_t count) {
    const mxk_element *element = &codec->element;
    if (codec->dtype != MXK_BF16 || element->bits == 4 || element->is_integer) return CANNOT_WIDEN;
    const byte_range used = find_byte_range(scales, count);
    if (used.high > 254 - element->emax) return CANNOT_WIDEN;
    return used.low >= element->bias + element->mantissa_bits ? WIDENS : WIDENS_ZEROS;
}

/* Each cell's scale in all of its bytes. */
MXK_INLINE vec load_cell_scales(const uint8_t *cell_scales) {
    static const uint64_t cell_numbers[8] = {0,
                                             0,
                                             0x0101010101010101,
                                             0x0101010101010101,
                                             0x0202020202020202,
                                             0x0202020202020202,
                                             0x0303030303030303,
                                             0x0303030303030303};
    uint32_t packed = 0;
    memcpy(&packed, cell_scales, VEC_BYTES / CELL);
    return lookup16(splat32(packed), vec_load(cell_numbers));
}

/* A look-up normalises the subnormal codes, with exponent 1 for the least. A value's bits are then
 * a weighted sum of its code and its scale. False if it met a NaN or Inf code, or any but
 * a zero under a low scale. */
MXK_INLINE bool widen_codes(const mxk_element *element, int cell_shift, bool watches,
                            const uint8_t *scales, decode_run run) {
    static const uint8_t to_normal[2][16] = {{0, 3, 6, 7, 8}, {0, 7, 14, 17, 20, 21, 22, 23, 24}};
    const int m = element->mantissa_bits;
    const vec normalise = load_repeated16(to_normal[m == 3]), least_normal = splat8(1 << m);
    const vec unless_zero = pattern(0xFFFFFF00, ~0U, ~0U, ~0U), zero = splat8(0);
    const vec unsign = splat8((1 << (element->bits - 1)) - 1), top = splat8(element->top);
    const vec to_top = splat16(1 << (8 - element->bits)), bias = splat8(element->bias + m);
    const vec weights = splat16(0x8000 | (256 - (128 >> m))); /* negated, as 128 does not fit */
    const store_mode mode = store_mode_for(run.values, VEC_BYTES, run.stream);

    vec largest = top, too_low = zero;
    for (int64_t at = 0; at < run.count; at += VEC_BYTES) {
        prefetch(run.codes, at + run.ahead, 1);
        const vec codes = vec_load(run.codes + at), magnitudes = codes & unsign;
        const vec kind = min_u8(magnitudes, least_normal);
        const vec normal = add8(magnitudes, lookup16(normalise, kind));
        const vec scale = cell_shift == CELL_SHIFT_COLUMNS
                              ? vec_load(scales + at)
                              : load_cell_scales(scales + (at >> CELL_SHIFT));
        const vec exponent = sub8(scale, bias) & lookup16(unless_zero, kind);
        const vec signs = mul16(codes, to_top) & splat8(0x80);
        vec values[2];
        UNROLLED
        for (int i = 0; i < 2; i++)
            values[i] = sub16(zip(zero, signs, 1, i), dot_u8(zip(normal, exponent, 1, i), weights));
        store_zipped(run.values + 2 * at, values[0], values[1], mode);
        largest = max_u8(largest, magnitudes);
        if (watches) too_low |= min_u8(sub_sat_u8(bias, scale), kind);
    }
    return !any_bit((largest ^ top) | too_low);
}

MXK_INLINE bool widen_to_bf16(const mxk_element *element, int cell_shift, widening how,
                              const uint8_t *scales, decode_run run) {
    if (how == WIDENS) return widen_codes(element, cell_shift, false, scales, run);
    return how == WIDENS_ZEROS && widen_codes(element, cell_shift, true, scales, run);
}

#endif
