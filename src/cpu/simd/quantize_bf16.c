/* The commonest case, wholly in byte lanes: bf16, blocks of 32, power-of-two scales.
 *
 * Such a scale needs only the largest exponent, and scaling is a subtraction from the exponents, so
 * no float is ever formed. Blocks go in groups of VEC_LANES. One group is scanned for its scales
 * while the one before is encoded, which hides the reduction's latency and spreads out the loads. */
#include "cpu/simd/byte_encoder.h"
#include "cpu/simd/tier.h"

enum {
    BLOCK = 32,
    BLOCK_BYTES = 2 * BLOCK,
    GROUP = VEC_LANES * BLOCK,
    VECTORS = GROUP / VEC_BYTES,
    /* From this exponent up, a block may hold Inf or NaN, or overflow its rule. */
    EXTREME_EXPONENT = 254,
};

/* The scale of a bf16 peak, unless it is extreme: ((peak + carry) >> 7) - emax. */
typedef struct carry_rule {
    int carry, emax;
} carry_rule;

static int scale_at(const mxk_mx_codec *codec, int mantissa) {
    return mxk_choose_e8m0(codec, mxk_f32_bits(1) | (uint32_t)mantissa << 16);
}

/* A ratio rule is one too: its scale rises at the same mantissa in every binade. */
static carry_rule as_carry_rule(const mxk_mx_codec *codec) {
    if (codec->formula == MXK_FORMULA_CARRY)
        return (carry_rule){(int)(codec->carry >> 16), codec->element.emax};
    const int first = scale_at(codec, 0);
    int last_alike = 0;
    for (int step = 64; step; step /= 2)
        if (scale_at(codec, last_alike + step) == first) last_alike += step;
    return (carry_rule){127 - last_alike, 127 - first};
}

typedef struct pipeline {
    byte_encoder encoder;
    vec carry, emax, depth;
    const uint8_t *values;
    uint8_t *codes, *scales;
    store_mode mode;
    /* Of the group that was scanned last. */
    vec exponents[VECTORS];
    vec extreme; /* nonzero in the lanes of blocks that need a closer look */
} pipeline;

/* Spreads each block's largest byte over the bytes that stand for that block. A woven vector holds
 * one block, or two in alternate bytes, and the tree has left it as many 32-bit lanes. */
MXK_INLINE vec finish_peaks(vec v) {
    v = max_u8(v, lookup16(v, pattern(0x01000302, 0x05040706, 0x09080B0A, 0x0D0C0F0E)));
    return max_u8(v, lookup16(v, VEC_BYTES == BLOCK ? pattern(0x02030001, 0x06070405, 0x0A0B0809, 0x0E0F0C0D)
                                                    : pattern(0x07060504, 0x03020100, 0x0F0E0D0C, 0x0B0A0908)));
}

/* From that, a byte in the 32-bit lane of each block. An index of 0x80 gives zero. */
MXK_INLINE vec byte_per_lane(vec v) {
    return lookup16(v, pattern(0x80808000, 0x80808005, 0x80808008, 0x8080800D));
}

/* Encodes the group at `at`, or scans the one after it, or both. `bases` holds the exponent of level
 * 0 for each block of the group that was scanned last. */
MXK_INLINE void step(pipeline *p, uint32_t *bases, int64_t at, bool encodes, bool scans, bool carries, bool nibbles) {
    vec tree[VECTORS];
    UNROLLED
    for (int64_t i = 0; i < VECTORS; i++) {
        const int64_t index = at + i * VEC_BYTES;
        if (encodes) {
            const vec a = vec_load(p->values + 2 * index), b = vec_load(p->values + 2 * index + VEC_BYTES);
            const vec levels = sub_sat_u8(p->exponents[i], splat32(bases[i * VEC_LANES / VECTORS]));
            store_woven(&p->encoder, nibbles, p->codes, index, encode_woven(&p->encoder, nibbles, a, b, levels), p->mode);
        }
        if (!scans) continue;
        const uint8_t *next = p->values + 2 * (index + GROUP);
        prefetch(next, PREFETCH_BYTES, 2 * VEC_BYTES);
        const vec a = vec_load(next), b = vec_load(next + VEC_BYTES);
        tree[i] = p->exponents[i] = weave_exponents(a, b);
        if (carries) tree[i] = weave_high(add_sat_u16(add16(a, a), p->carry), add_sat_u16(add16(b, b), p->carry));
        UNROLLED
        for (int level = 0; level < 3; level++) {
            if (!(i >> level & 1)) break;
            const vec left = tree[i - (1 << level)];
            tree[i] = max_u8(fold(left, tree[i], level, 0), fold(left, tree[i], level, 1));
        }
    }
    if (!scans) return;
    const vec peaks = finish_peaks(tree[VECTORS - 1]), scales = sub_sat_u8(peaks, p->emax);
    store_32_as_u8(p->scales + (at + GROUP) / BLOCK, byte_per_lane(scales));
    vec_store(bases, sub_sat_u8(scales, p->depth));
    p->extreme = sub_sat_u8(p->depth, scales) | sub_sat_u8(peaks, splat8(EXTREME_EXPONENT - 1));
}

/* Whether the group at `at`, just scanned, can be encoded here. Under the least scales subnormals
 * count, so only blocks of zeros may have those. */
MXK_INLINE bool is_ordinary(const pipeline *p, int64_t at) {
    if (!MXK_UNLIKELY(any_bit(p->extreme))) return true;
    uint32_t extreme[VEC_LANES];
    vec_store(extreme, byte_per_lane(p->extreme));
    vec seen = splat8(0);
    for (int64_t byte = 0; byte < (int64_t)VEC_LANES * BLOCK_BYTES; byte += VEC_BYTES)
        seen |= min_u16(vec_load(p->values + 2 * at + byte) & splat16(0x7FFF), splat32(extreme[byte / BLOCK_BYTES] * 0x10001));
    return !any_bit(seen);
}

static void quantize_generally(const mxk_mx_codec *codec, const mxk_rect *rect, int64_t at,
                               int64_t count, uint8_t *scales) {
    mxk_rect part = *rect;
    part.source += 2 * at;
    part.target += codec->element.bits == 4 ? at / 2 : at;
    part.width = count;
    TIER(mxk_quantize_span)(codec, &part, scales + at / BLOCK);
}

/* Goes from `at` to `end`, or to the first group that is not ordinary. Returns where it stopped. */
MXK_INLINE int64_t run_pipeline(pipeline p, int64_t at, int64_t end, bool carries, bool nibbles) {
    alignas(VEC_BYTES) uint32_t bases[VEC_LANES];
    step(&p, bases, at - GROUP, false, true, carries, nibbles);
    for (; is_ordinary(&p, at); at += GROUP) {
        if (at + GROUP == end) {
            step(&p, bases, at, true, false, carries, nibbles);
            return end;
        }
        step(&p, bases, at, true, true, carries, nibbles);
    }
    return at;
}

static int64_t quantize_groups(const mxk_mx_codec *codec, const mxk_byte_tables *tables, carry_rule rule,
                               const mxk_rect *rect, uint8_t *scales, int64_t at, int64_t end) {
    const bool nibbles = codec->element.bits == 4;
    const pipeline p = {
        .encoder = make_byte_encoder(codec, tables),
        .carry = splat16(rule.carry << 1),
        .emax = splat8(rule.emax),
        .depth = splat8(mxk_level_depth(&codec->element)),
        .values = rect->source,
        .codes = rect->target,
        .scales = scales,
        .mode = store_mode_for(rect->target, VEC_BYTES >> nibbles, rect->stream),
    };
    if (rule.carry)
        return nibbles ? run_pipeline(p, at, end, true, true) : run_pipeline(p, at, end, true, false);
    return nibbles ? run_pipeline(p, at, end, false, true) : run_pipeline(p, at, end, false, false);
}

void TIER(mxk_quantize_span_bf16)(const mxk_mx_codec *codec, const mxk_rect *rect, uint8_t *scales) {
    const bool applies = codec->dtype == MXK_BF16 && codec->block_size == BLOCK && codec->low == 0;
    const mxk_byte_tables *tables = applies ? mxk_byte_tables_for(codec) : NULL;
    int64_t at = 0;
    if (tables) {
        const carry_rule rule = as_carry_rule(codec);
        const int64_t end = rect->width & -GROUP;
        while (at < end) {
            at = quantize_groups(codec, tables, rule, rect, scales, at, end);
            if (at == end) break;
            quantize_generally(codec, rect, at, GROUP, scales);
            at += GROUP;
        }
    }
    if (at < rect->width) quantize_generally(codec, rect, at, rect->width - at, scales);
}
