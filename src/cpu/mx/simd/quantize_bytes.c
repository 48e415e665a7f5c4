/* The commonest cases, wholly in byte lanes: power-of-two scales, blocks of 32, 64, 128 or 256.
 *
 * Such a scale needs only the largest exponent, and scaling is a subtraction from the exponents, so
 * nothing is multiplied. Elements go in groups of eight vectors of bytes. One group is scanned for
 * its scales while the one two before it is encoded, which hides the reduction's latency and
 * spreads out the loads. Groups with Inf, NaN or tiny blocks are fixed up after, so the loop has no
 * branch for them. */
#include "cpu/mx/simd/byte_encoder.h"
#include "cpu/mx/simd/byte_range.h"
#include "cpu/mx/simd/peaks.h"
#include "cpu/tier.h"

enum {
    CELL = 32, /* the least block: a whole interleaved vector, or its alternate bytes */
    VECTORS = 8,
    GROUP = VECTORS * VEC_BYTES,
    LARGEST_BLOCK = 256,
    LAG = 2,
};

/* A sticky bf16 is an f32 or f16 cut to bf16, with its last bit set if any lower bit was. For such
 * a peak, unless it is extreme, the scale is ((peak + carry) >> 7) - emax. */
typedef struct carry_rule {
    int carry, emax;
} carry_rule;

/* A ratio rule can be written as a carry rule, since its scale steps up at the same mantissa under
 * every exponent. False if that fraction is not one that a sticky bf16 can be compared with. */
static bool find_carry_rule(const mxk_mx_codec *codec, carry_rule *rule) {
    uint32_t carry = codec->carry;
    rule->emax = codec->element.emax;
    if (codec->formula == MXK_FORMULA_RATIO) {
        const uint32_t one = mxk_f32_bits(1), least = codec->dtype == MXK_F32   ? 1
                                                      : codec->dtype == MXK_F16 ? 1 << 13
                                                                                : 1 << 16;
        const int first = mxk_choose_e8m0(codec, one);
        uint32_t last_alike = 0;
        for (uint32_t step = 1 << 22; step >= least; step /= 2)
            if (mxk_choose_e8m0(codec, one + last_alike + step) == first) last_alike += step;
        carry = MXK_F32_FRACTION - last_alike;
        rule->emax = 127 - first;
    }
    rule->carry = (int)(carry >> 16);
    return codec->low == 0 &&
           (codec->dtype == MXK_BF16 || carry % 0x20000 == 0 || carry % 0x20000 == 0x1FFFF);
}

/* What the scan of a group leaves for its encoding. */
typedef struct scanned {
    vec exponents[VECTORS];
    vec halves[VECTORS][2];    /* the elements as sticky bf16, unless they were bf16 already */
    uint32_t bases[VEC_LANES]; /* for each vector, the interleaved exponent of level 0 */
} scanned;

typedef struct pipeline {
    byte_encoder encoder;
    vec carry, emax, depth;
    int block_shift;
    const uint8_t *values;
    uint8_t *codes, *scales;
    int64_t next;
    store_mode mode;
    scanned *ring;
} pipeline;

/* What a copy of the loop is specialised for. */
typedef struct variant {
    mxk_dtype dtype;
    bool carries, nibbles;
} variant;

MXK_INLINE vec fold_peaks(vec a, vec b, int level) {
    return max_u8(fold(a, b, level, 0), fold(a, b, level, 1));
}

/* `peaks` is the root of the tree, where each vector has a few bytes left to compare. */
MXK_INLINE void finish_scan(const pipeline *p, vec peaks, scanned *group, int64_t at) {
    const int block = 1 << p->block_shift;
    if (VEC_BYTES > CELL) peaks = fold_peaks(peaks, peaks, 3);
    peaks = max_u8(peaks, lookup16(peaks, pattern(0x01000302, 0x05040706, 0x09080B0A, 0x0D0C0F0E)));
    if (block >= VEC_BYTES)
        peaks =
            max_u8(peaks, lookup16(peaks, pattern(0x02030001, 0x06070405, 0x0A0B0809, 0x0E0F0C0D)));
    for (int distance = 1; distance < block / VEC_BYTES; distance *= 2)
        peaks = max_u8(peaks, swap_lanes(peaks, distance));

    const vec interleaved = sub_sat_u8(peaks, p->emax);
    vec_store(group->bases, sub_sat_u8(interleaved, p->depth));
    const vec cells =
        VEC_BYTES == CELL ? deinterleave_upper(interleaved) : high_halves(interleaved, interleaved);
    uint8_t *scales = p->scales + (at >> p->block_shift), each[GROUP / CELL];
    memcpy(block == CELL ? scales : each, &cells, GROUP / CELL);
    for (int i = 0; block > CELL && i < GROUP / CELL; i += block / CELL) *scales++ = each[i];
}

/* Scans group `index`, or encodes the one LAG before it, or both. */
MXK_INLINE void step(const pipeline *p, variant v, int64_t index, bool scans, bool encodes) {
    const int size = mxk_float_bytes(v.dtype);
    scanned *group = &p->ring[(uint64_t)index % LAG];
    vec tree[VECTORS];
    UNROLLED
    for (int64_t i = 0; i < VECTORS; i++) {
        const int64_t ahead = index * GROUP + i * VEC_BYTES, at = ahead - (int64_t)LAG * GROUP;
        if (encodes) {
            const uint8_t *halves =
                v.dtype == MXK_BF16 ? p->values + 2 * at : (uint8_t *)group->halves[i];
            const vec levels = sub_sat_u8(group->exponents[i], splat32(group->bases[i]));
            const vec codes = encode_interleaved(&p->encoder, v.nibbles, vec_load(halves),
                                                 vec_load(halves + VEC_BYTES), levels);
            store_interleaved(&p->encoder, v.nibbles, p->codes, at, codes, p->mode);
        }
        if (!scans) continue;
        prefetch(p->values, ahead * size + p->next, VEC_BYTES * size);
        const vec a = load_sticky_bf16(v.dtype, p->values, ahead);
        const vec b = load_sticky_bf16(v.dtype, p->values, ahead + VEC_BYTES / 2);
        if (v.dtype != MXK_BF16) {
            group->halves[i][0] = a;
            group->halves[i][1] = b;
        }
        tree[i] = group->exponents[i] = interleave_exponents(a, b);
        if (v.carries)
            tree[i] = interleave_high(add_sat_u16(add16(a, a), p->carry),
                                      add_sat_u16(add16(b, b), p->carry));
        UNROLLED
        for (int level = 0; level < 3; level++) {
            if (!(i >> level & 1)) break;
            tree[i] = fold_peaks(tree[i - (1 << level)], tree[i], level);
        }
    }
    if (scans) finish_scan(p, tree[VECTORS - 1], group, index * GROUP);
}

MXK_INLINE void run_variant(pipeline p, variant v, int64_t groups) {
    const int64_t primed = mxk_min(groups, LAG);
    for (int64_t i = 0; i < primed; i++) step(&p, v, i, true, false);
    int64_t next = LAG;
    /* The same loop twice. In the first the branches are constants, which is measurably faster when
     * the data is in cache. */
    if (v.dtype == MXK_BF16 && p.mode == STORE_CACHED && p.encoder.bits != 6 && p.block_shift == 5)
        for (; next < groups; next++) step(&p, v, next, true, true);
    for (; next < groups; next++) step(&p, v, next, true, true);
    for (int64_t i = groups - primed; i < groups; i++) step(&p, v, i + LAG, false, true);
}

MXK_INLINE void run_pipeline(mxk_dtype dtype, bool carries, pipeline p, int64_t groups) {
    if (p.encoder.bits == 4)
        run_variant(p, (variant){dtype, carries, true}, groups);
    else
        run_variant(p, (variant){dtype, carries, false}, groups);
}

static void quantize_groups(const mxk_mx_codec *codec, const mxk_byte_tables *tables,
                            carry_rule rule, const mxk_rect *rect, uint8_t *scales,
                            int64_t groups) {
    scanned ring[LAG];
    const pipeline p = {
        .encoder = make_byte_encoder(codec, tables),
        .carry = splat16(rule.carry << 1),
        .emax = splat8(rule.emax),
        .depth = splat8(mxk_level_depth(&codec->element)),
        .block_shift = __builtin_ctz((unsigned)codec->block_size),
        .values = rect->source,
        .codes = rect->target,
        .scales = scales,
        .next = rect->next,
        .mode = store_mode_for(rect->target, VEC_BYTES >> (codec->element.bits == 4), rect->stream),
        .ring = ring,
    };
    if (rule.carry)
        WITH_DTYPE(codec->dtype, run_pipeline, true, p, groups);
    else
        WITH_DTYPE(codec->dtype, run_pipeline, false, p, groups);
}

static void quantize_generally(const mxk_mx_codec *codec, const mxk_rect *rect, int64_t at,
                               int64_t count, uint8_t *scales) {
    mxk_rect part = *rect;
    part.source += at * mxk_float_bytes(codec->dtype);
    part.target += codec->element.bits == 4 ? at / 2 : at;
    part.width = count;
    TIER(mxk_quantize_span)(codec, &part, scales + at / codec->block_size);
}

/* Whether any element other than a zero has an exponent field below `least`. */
MXK_INLINE bool has_tiny(mxk_dtype dtype, const uint8_t *values, int64_t count, int least) {
    vec smallest = splat16(-1);
    for (int64_t at = 0; at < count; at += VEC_BYTES / 2) {
        const vec halves = load_sticky_bf16(dtype, values, at);
        smallest = min_u16(smallest, sub16(add16(halves, halves), splat16(1)));
    }
    return any_bit(sub_sat_u16(splat16((least << 8) - 1), smallest));
}

/* The pipeline is right for blocks of zeros, and for scales in a range. Below it subnormals count.
 * Above it a block may hold Inf or NaN, or overflow its rule. */
static void fixup_groups(const mxk_mx_codec *codec, carry_rule rule, const mxk_rect *rect,
                         uint8_t *scales, int64_t groups) {
    const int low = mxk_level_depth(&codec->element), high = 253 - rule.emax;
    const int per_group = GROUP / codec->block_size, size = mxk_float_bytes(codec->dtype);
    const byte_range all = find_byte_range(scales, groups * per_group);
    for (int64_t at = 0; (all.low < low || all.high > high) && at < groups * GROUP; at += GROUP) {
        if ((all.high > high &&
             find_byte_range(scales + at / codec->block_size, per_group).high > high) ||
            (all.low < low &&
             WITH_DTYPE(codec->dtype, has_tiny, rect->source + at * size, GROUP, low + rule.emax)))
            quantize_generally(codec, rect, at, GROUP, scales);
    }
}

void TIER(mxk_quantize_span_in_bytes)(const mxk_mx_codec *codec, const mxk_rect *rect,
                                      uint8_t *scales) {
    const int block = codec->block_size;
    const mxk_byte_tables *tables = mxk_byte_tables_for(codec);
    carry_rule rule;
    int64_t done = 0;
    if (tables && block >= CELL && LARGEST_BLOCK % block == 0 && rect->width >= GROUP &&
        find_carry_rule(codec, &rule)) {
        const int64_t groups = rect->width / GROUP;
        quantize_groups(codec, tables, rule, rect, scales, groups);
        fixup_groups(codec, rule, rect, scales, groups);
        done = groups * GROUP;
    }
    if (done < rect->width) quantize_generally(codec, rect, done, rect->width - done, scales);
}
