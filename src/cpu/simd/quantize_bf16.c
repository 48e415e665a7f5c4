/* The commonest case, wholly in byte lanes: bf16, blocks of 32, a carry rule.
 *
 * Such a scale needs only the largest exponent, and scaling is a subtraction from the exponents, so
 * no float is ever formed. Blocks go in groups of VEC_LANES. One group is taken apart, and its
 * scales are found, while the one before it is encoded, which hides the reduction's latency. */
#include "cpu/simd/encode.h"
#include "cpu/simd/tier.h"

#ifdef VEC_HAS_BYTE_TABLES

enum {
    BLOCK = 32,
    BLOCK_BYTES = 2 * BLOCK,
    GROUP = VEC_LANES * BLOCK,
    VECTORS = GROUP / VEC_BYTES,
    PREFETCH_BYTES = 4096,
};

typedef struct group {
    byte_fields fields[VECTORS];
    vec bases; /* for each block, the exponent field of level 0, in all four bytes of its lane */
    bool ordinary;
} group;

typedef struct scaler {
    vec carry; /* added to a bf16 that is shifted left by one */
    vec emax, depth;
} scaler;

/* Blocks whose exponents reach 254 may hold Inf or NaN, or overflow their rule. Under the least
 * scales, subnormal inputs count. Neither can be done here, but blocks of zeros can. */
static bool all_ordinary(const uint8_t *values, const uint8_t *scales, const mxk_element *element) {
    for (int64_t block = 0; block < VEC_LANES; block++) {
        if (scales[block] + element->emax >= 254) return false;
        if (scales[block] >= mxk_level_depth(element)) continue;
        for (int at = 0; at < BLOCK_BYTES; at += VEC_BYTES)
            if (any_bit(vec_load(values + block * BLOCK_BYTES + at) & splat16(0x7FFF))) return false;
    }
    return true;
}

MXK_INLINE void scan_group(const mxk_mx_codec *codec, const byte_encoder *encoder,
                           const scaler *rule, bool carries, const uint8_t *values, uint8_t *scales,
                           group *out) {
    vec tree[VECTORS];
    UNROLLED for (int64_t i = 0; i < VECTORS; i++) {
        const uint8_t *pair = values + 2 * i * VEC_BYTES;
        UNROLLED for (int line = 0; line < 2 * VEC_BYTES; line += CACHE_LINE)
            prefetch_l1(pair, line + PREFETCH_BYTES);
        const vec a = vec_load(pair), b = vec_load(pair + VEC_BYTES);
        out->fields[i] = split_fields(encoder, a, b);
        tree[i] = !carries ? out->fields[i].exponent
                           : byte_plane(_mm512_adds_epu16(add16(a, a), rule->carry),
                                        _mm512_adds_epu16(add16(b, b), rule->carry), 1);
    }
    UNROLLED for (int level = 0; level < 3; level++) {
        UNROLLED for (int i = 0; i < VECTORS >> level; i += 2) tree[i / 2] =
            max_u8(fold(tree[i], tree[i + 1], level, 0), fold(tree[i], tree[i + 1], level, 1));
    }
    vec peaks = tree[0];
    peaks = max_u8(peaks, _mm512_rol_epi32(peaks, 16));
    peaks = max_u8(peaks, _mm512_rol_epi32(peaks, 8));

    const vec scale = sub_sat_u8(peaks, rule->emax);
    store_32_as_u8(scales, scale & splat32(0xFF));
    out->bases = sub_sat_u8(scale, rule->depth);
    const vec extreme = sub_sat_u8(rule->depth, scale) | sub_sat_u8(peaks, splat8(253));
    out->ordinary = !MXK_UNLIKELY(any_bit(extreme)) || all_ordinary(values, scales, &codec->element);
}

static void quantize_generally(const mxk_mx_codec *codec, const mxk_rect *rect, int64_t at,
                               int64_t count, uint8_t *scales) {
    mxk_rect part = *rect;
    part.source += 2 * at;
    part.target += codec->element.bits == 4 ? at / 2 : at;
    part.width = count;
    TIER(mxk_quantize_span)(codec, &part, scales + at / BLOCK);
}

MXK_INLINE void quantize_groups(const mxk_mx_codec *codec, const mxk_rect *rect, int64_t count,
                                uint8_t *scales, bool carries, bool nibbles) {
    const byte_encoder encoder = make_byte_encoder(codec);
    const scaler rule = {splat16((int)(codec->carry >> 16 << 1)), splat8(codec->element.emax),
                         splat8(mxk_level_depth(&codec->element))};
    const uint8_t *values = rect->source;
    uint8_t *codes = rect->target;
    const bool stream = rect->stream;

    group groups[2];
    for (int64_t next = 0; next <= count; next += GROUP) {
        if (next < count)
            scan_group(codec, &encoder, &rule, carries, values + 2 * next, scales + next / BLOCK,
                       &groups[next / GROUP & 1]);
        if (next == 0) continue;
        const int64_t at = next - GROUP;
        const group *ready = &groups[at / GROUP & 1];
        if (MXK_UNLIKELY(!ready->ordinary)) {
            quantize_generally(codec, rect, at, GROUP, scales);
            continue;
        }
        UNROLLED for (int64_t i = 0; i < VECTORS; i++) {
            const int32_t *bases = (const int32_t *)&ready->bases + 2 * i;
            const vec base = _mm512_mask_set1_epi32(_mm512_set1_epi32(bases[0]), 0xFF00, bases[1]);
            store_codes(codes, at + i * VEC_BYTES, encode_fields(&encoder, ready->fields[i], base),
                        nibbles, stream);
        }
    }
}

void TIER(mxk_quantize_span_bf16)(const mxk_mx_codec *codec, const mxk_rect *rect, uint8_t *scales) {
    const bool applies = codec->dtype == MXK_BF16 && codec->block_size == BLOCK &&
                         codec->formula == MXK_FORMULA_CARRY && mxk_has_byte_tables(codec);
    const int64_t count = applies ? rect->width & -GROUP : 0;
    if (count) {
        const bool nibbles = codec->element.bits == 4;
        if (codec->carry && nibbles)
            quantize_groups(codec, rect, count, scales, true, true);
        else if (codec->carry)
            quantize_groups(codec, rect, count, scales, true, false);
        else if (nibbles)
            quantize_groups(codec, rect, count, scales, false, true);
        else
            quantize_groups(codec, rect, count, scales, false, false);
    }
    if (count < rect->width) quantize_generally(codec, rect, count, rect->width - count, scales);
}

#endif
