/* The commonest case, wholly in byte lanes: bf16, blocks of 32, power-of-two scales.
 *
 * Such a scale needs only the largest exponent, and scaling is a subtraction from the exponents, so
 * no float is ever formed. Blocks go in groups of VEC_LANES. One group is scanned for its scales
 * while the one two before it is encoded, which hides the reduction's latency and spreads out the
 * loads. The loop has no branch for Inf, NaN or tiny blocks: their groups are done again after it. */
#include "cpu/simd/byte_encoder.h"
#include "cpu/simd/tier.h"

enum {
    BLOCK = 32,
    BLOCK_BYTES = 2 * BLOCK,
    GROUP = VEC_LANES * BLOCK,
    VECTORS = GROUP / VEC_BYTES,
    LAG = 2,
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

/* What the scan of a group leaves for its encoding. */
typedef struct scanned {
    vec exponents[VECTORS];
    uint32_t bases[VEC_LANES]; /* for each vector, the woven exponent of level 0 */
} scanned;

typedef struct pipeline {
    byte_encoder encoder;
    vec carry, emax, depth;
    const uint8_t *values;
    uint8_t *codes, *scales;
    store_mode mode;
    scanned *ring;
} pipeline;

MXK_INLINE vec fold_peaks(vec a, vec b, int level) {
    return max_u8(fold(a, b, level, 0), fold(a, b, level, 1));
}

/* From the root of the tree, whose lane i holds four of vector i's largest exponents. A vector is
 * one block, or two in alternate bytes. */
MXK_INLINE void finish_scan(const pipeline *p, vec peaks, scanned *group, uint8_t *scales) {
    peaks = max_u8(peaks, lookup16(peaks, pattern(0x01000302, 0x05040706, 0x09080B0A, 0x0D0C0F0E)));
    if (VEC_BYTES == BLOCK)
        peaks = max_u8(peaks, lookup16(peaks, pattern(0x02030001, 0x06070405, 0x0A0B0809, 0x0E0F0C0D)));
    else
        peaks = fold_peaks(peaks, peaks, 3);
    const vec woven = sub_sat_u8(peaks, p->emax);
    vec_store(group->bases, sub_sat_u8(woven, p->depth));
    const vec in_line = VEC_BYTES == BLOCK ? unweave_upper(woven) : high_halves(woven, woven);
    memcpy(scales, &in_line, VEC_LANES);
}

/* Scans group `index`, or encodes the one LAG before it, or both. */
MXK_INLINE void step(const pipeline *p, int64_t index, bool scans, bool encodes, bool carries, bool nibbles) {
    scanned *group = &p->ring[(uint64_t)index % LAG];
    vec tree[VECTORS];
    UNROLLED
    for (int64_t i = 0; i < VECTORS; i++) {
        const int64_t ahead = index * GROUP + i * VEC_BYTES, at = ahead - (int64_t)LAG * GROUP;
        if (encodes) {
            const vec a = vec_load(p->values + 2 * at), b = vec_load(p->values + 2 * at + VEC_BYTES);
            const vec levels = sub_sat_u8(group->exponents[i], splat32(group->bases[i]));
            store_woven(&p->encoder, nibbles, p->codes, at, encode_woven(&p->encoder, nibbles, a, b, levels), p->mode);
        }
        if (!scans) continue;
        prefetch(p->values, 2 * ahead + PREFETCH_BYTES, 2 * VEC_BYTES);
        const vec a = vec_load(p->values + 2 * ahead), b = vec_load(p->values + 2 * ahead + VEC_BYTES);
        tree[i] = group->exponents[i] = weave_exponents(a, b);
        if (carries) tree[i] = weave_high(add_sat_u16(add16(a, a), p->carry), add_sat_u16(add16(b, b), p->carry));
        UNROLLED
        for (int level = 0; level < 3; level++) {
            if (!(i >> level & 1)) break;
            tree[i] = fold_peaks(tree[i - (1 << level)], tree[i], level);
        }
    }
    if (scans) finish_scan(p, tree[VECTORS - 1], group, p->scales + index * VEC_LANES);
}

MXK_INLINE void run_pipeline(pipeline p, int64_t groups, bool carries, bool nibbles) {
    const int64_t primed = mxk_min(groups, LAG);
    for (int64_t i = 0; i < primed; i++) step(&p, i, true, false, carries, nibbles);
    if (p.mode == STORE_CACHED && p.encoder.bits != 6) {
        /* The same loop, but the compiler knows those two: in cache, their branches would show. */
        for (int64_t i = LAG; i < groups; i++) step(&p, i, true, true, carries, nibbles);
    } else {
        for (int64_t i = LAG; i < groups; i++) step(&p, i, true, true, carries, nibbles);
    }
    for (int64_t i = groups - primed; i < groups; i++) step(&p, i + LAG, false, true, carries, nibbles);
}

static void quantize_groups(const mxk_mx_codec *codec, const mxk_byte_tables *tables, carry_rule rule,
                            const mxk_rect *rect, uint8_t *scales, int64_t groups) {
    const bool nibbles = codec->element.bits == 4;
    scanned ring[LAG];
    const pipeline p = {
        .encoder = make_byte_encoder(codec, tables),
        .carry = splat16(rule.carry << 1),
        .emax = splat8(rule.emax),
        .depth = splat8(mxk_level_depth(&codec->element)),
        .values = rect->source,
        .codes = rect->target,
        .scales = scales,
        .mode = store_mode_for(rect->target, VEC_BYTES >> nibbles, rect->stream),
        .ring = ring,
    };
    if (rule.carry)
        nibbles ? run_pipeline(p, groups, true, true) : run_pipeline(p, groups, true, false);
    else
        nibbles ? run_pipeline(p, groups, false, true) : run_pipeline(p, groups, false, false);
}

static void quantize_generally(const mxk_mx_codec *codec, const mxk_rect *rect, int64_t at,
                               int64_t count, uint8_t *scales) {
    mxk_rect part = *rect;
    part.source += 2 * at;
    part.target += codec->element.bits == 4 ? at / 2 : at;
    part.width = count;
    TIER(mxk_quantize_span)(codec, &part, scales + at / BLOCK);
}

static bool is_zero_block(const uint8_t *values) {
    return !any_bit((vec_load(values) | vec_load(values + BLOCK_BYTES - VEC_BYTES)) & splat16(0x7FFF));
}

/* The pipeline is right for scales from `low` to `high`, and for blocks of zeros. Below that range
 * subnormals count. Above it a block may hold Inf or NaN, or overflow its rule. */
static void mend_groups(const mxk_mx_codec *codec, const mxk_rect *rect, uint8_t *scales,
                        int64_t blocks, int low, int high) {
    for (int64_t block = 0; block < blocks;) {
        if (block % VEC_BYTES == 0 && block + VEC_BYTES <= blocks &&
            !any_bit(sub_sat_u8(sub8(vec_load(scales + block), splat8(low)), splat8(high - low)))) {
            block += VEC_BYTES;
        } else if ((scales[block] >= low && scales[block] <= high) ||
                   is_zero_block(rect->source + block * BLOCK_BYTES)) {
            block++;
        } else {
            block &= -VEC_LANES;
            quantize_generally(codec, rect, block * BLOCK, GROUP, scales);
            block += VEC_LANES;
        }
    }
}

void TIER(mxk_quantize_span_bf16)(const mxk_mx_codec *codec, const mxk_rect *rect, uint8_t *scales) {
    const bool applies = codec->dtype == MXK_BF16 && codec->block_size == BLOCK && codec->low == 0;
    const mxk_byte_tables *tables = applies ? mxk_byte_tables_for(codec) : NULL;
    const int64_t groups = tables ? rect->width / GROUP : 0, done = groups * GROUP;
    if (groups) {
        const carry_rule rule = as_carry_rule(codec);
        quantize_groups(codec, tables, rule, rect, scales, groups);
        mend_groups(codec, rect, scales, groups * VEC_LANES, mxk_level_depth(&codec->element), 253 - rule.emax);
    }
    if (done < rect->width) quantize_generally(codec, rect, done, rect->width - done, scales);
}
