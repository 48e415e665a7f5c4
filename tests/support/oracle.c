#include "oracle.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct format {
    int bits, m, bias;
    int top; /* the last finite magnitude code */
} format;

static format format_of(mxk_dtype dtype) {
    switch (dtype) {
    case MXK_F16: return (format){16, 10, 15, 0x7BFF};
    case MXK_BF16: return (format){16, 7, 127, 0x7F7F};
    case MXK_E4M3: return (format){8, 3, 7, 0x7E};
    case MXK_E5M2: return (format){8, 2, 15, 0x7B};
    case MXK_E2M3: return (format){6, 3, 1, 0x1F};
    case MXK_E3M2: return (format){6, 2, 3, 0x1F};
    case MXK_E2M1: return (format){4, 1, 1, 7};
    case MXK_E1M2: return (format){4, 2, 1, 7};
    default: return (format){8, 6, 1, 127};
    }
}

/* The magnitude of each code, and of the one after the last as if it too were finite. */
static const double *magnitudes_of(mxk_dtype dtype) {
    static double tables[MXK_I8 + 1][0x8000];
    double *table = tables[dtype];
    const format f = format_of(dtype);
    for (int code = table[1] == 0 ? f.top + 1 : 0; code > 0; code--) {
        const int e = code >> f.m, fraction = code % (1 << f.m);
        table[code] = dtype == MXK_I8 ? code / 64.0
                      : e == 0        ? ldexp(fraction, 1 - f.bias - f.m)
                                      : ldexp((1 << f.m) + fraction, e - f.bias - f.m);
    }
    return table;
}

static double largest(mxk_dtype dtype) { return magnitudes_of(dtype)[format_of(dtype).top]; }

/* The magnitude code for `value`, saturating at `last`. */
static int search(mxk_dtype dtype, int last, mxk_rounding rounding, double value) {
    const double *table = magnitudes_of(dtype), magnitude = fabs(value);
    if (magnitude >= table[last]) return last;
    int low = 0, high = last;
    while (high - low > 1)
        *(table[(low + high) / 2] <= magnitude ? &low : &high) = (low + high) / 2;
    if (table[low] == magnitude) return low;
    if (rounding == MXK_ROUNDING_FLOOR) return value < 0 ? high : low;
    const double middle = (table[low] + table[high]) / 2;
    if (magnitude != middle) return magnitude < middle ? low : high;
    return rounding == MXK_ROUNDING_ROUND || high % 2 == 0 ? high : low;
}

static int encode(mxk_dtype dtype, mxk_rounding rounding, double value) {
    const format f = format_of(dtype);
    const int code = search(dtype, f.top + (f.bits == 16), rounding, value);
    if (!signbit(value)) return code;
    return dtype == MXK_I8 ? (256 - code) % 256 : code + (1 << (f.bits - 1));
}

static double decode(mxk_dtype dtype, int code) {
    if (dtype == MXK_I8) return (code < 128 ? code : code - 256) / 64.0;
    const format f = format_of(dtype);
    const int half = 1 << (f.bits - 1), magnitude = code % half;
    const double sign = code / half % 2 ? -1 : 1;
    if (magnitude <= f.top) return sign * magnitudes_of(dtype)[magnitude];
    return magnitude == f.top + 1 && dtype != MXK_E4M3 ? sign * HUGE_VAL : nan("");
}

double oracle_load(mxk_dtype dtype, const void *array, int64_t index) {
    const uint8_t *bytes = array;
    if (dtype != MXK_F32) return decode(dtype, bytes[2 * index] + 256 * bytes[2 * index + 1]);
    float value;
    memcpy(&value, bytes + 4 * index, 4);
    return (double)value;
}

void oracle_store(mxk_dtype dtype, void *array, int64_t index, double value) {
    const int size = dtype == MXK_F32 ? 4 : 2;
    uint32_t bits = dtype == MXK_F32 ? 0x7FC00000 : dtype == MXK_F16 ? 0x7E00 : 0x7FC0;
    if (!isnan(value) && dtype == MXK_F32) memcpy(&bits, &(float){(float)value}, 4);
    if (!isnan(value) && dtype != MXK_F32) bits = (uint32_t)encode(dtype, MXK_ROUNDING_RINT, value);
    memcpy((uint8_t *)array + size * index, &bits, (size_t)size);
}

static double to_f32(double value) { return (double)(float)value; }

double oracle_round(mxk_dtype dtype, double value) {
    if (dtype == MXK_F32 || isnan(value)) return to_f32(value);
    return decode(dtype, encode(dtype, MXK_ROUNDING_RINT, value));
}

static double to_bf16(double value) { return oracle_round(MXK_BF16, value); }

uint8_t oracle_e4m3(double value) { return (uint8_t)encode(MXK_E4M3, MXK_ROUNDING_RINT, value); }

/* A tensor as [outer, length, inner]. */
typedef struct geometry {
    int64_t outer, length, inner, blocks;
    bool last_axis;
} geometry;

static geometry geometry_of(const mxk_tensor *x, const mxk_mx_params *params) {
    const int axis = (params->axis + x->rank) % x->rank;
    geometry g = {1, x->shape[axis], 1, 0, axis == x->rank - 1};
    for (int d = 0; d < x->rank; d++)
        if (d != axis) *(d < axis ? &g.outer : &g.inner) *= x->shape[d];
    g.blocks = (g.length + params->block_size - 1) / params->block_size;
    return g;
}

static int64_t scale_index(const geometry *g, mxk_scale_layout layout, int64_t o, int64_t b,
                           int64_t i) {
    if (layout == MXK_SCALE_LAYOUT_PLAIN) return (o * g->blocks + b) * g->inner + i;
    if (layout == MXK_SCALE_LAYOUT_PAIRED)
        return ((o * ((g->blocks + 1) / 2) + b / 2) * g->inner + i) * 2 + b % 2;
    const int64_t r = o * g->inner + i;
    return (r / 128 * ((g->blocks + 3) / 4) + b / 4) * 512 + r % 32 * 16 + r % 128 / 32 * 4 + b % 4;
}

int64_t oracle_scale_bytes(const mxk_tensor *x, const mxk_mx_params *params) {
    const geometry g = geometry_of(x, params);
    const int64_t lines = g.outer * g.inner;
    if (params->scale_layout == MXK_SCALE_LAYOUT_PLAIN) return lines * g.blocks;
    if (params->scale_layout == MXK_SCALE_LAYOUT_PAIRED) return lines * (g.blocks + g.blocks % 2);
    return (lines + 127) / 128 * ((g.blocks + 3) / 4) * 512;
}

/* The exponent field of an f32, and its significand, which is below 1 for a subnormal. */
static int field_of(double a) { return a < (double)FLT_MIN ? 0 : ilogb(a) + 127; }
static double significand_of(double a) { return ldexp(a, 127 - (field_of(a) ? field_of(a) : 1)); }
static double fraction_of(double a) { return fmod(significand_of(a), 1); }

static int rounded_up(double q, bool subnormals_too) {
    return field_of(q) +
           (field_of(q) ? fraction_of(q) > 0 : subnormals_too && fraction_of(q) > 0.5);
}

static bool is_carry_form(const mxk_mx_params *params) {
    const float max = params->dst_type_max;
    return params->scale_rule == MXK_SCALE_CANN_ALG2 && (max == 0 || max == 6 || max == 7);
}

static int cann_carry(double a, mxk_dtype dtype, const geometry *g, float max) {
    double h = to_bf16(a);
    if (dtype == MXK_F32 && g->last_axis)
        h = decode(MXK_BF16, encode(MXK_BF16, MXK_ROUNDING_FLOOR, a));
    if (dtype == MXK_F16 && !g->last_axis && g->length < 32 && g->inner <= 128) h = a;
    return isinf(h) ? 999 : field_of(h) + (fraction_of(h) > (max == 7 ? 0.75 : 0.5)) - 2;
}

static int e8m0_scale(double a, mxk_dtype dtype, const geometry *g, const mxk_mx_params *params) {
    if (!isfinite(a)) return 255;
    if (a == 0) return 0;
    const double max = largest(params->element);
    int s = field_of(a) - ilogb(max);
    switch (params->scale_rule) {
    case MXK_SCALE_CEIL: s += fraction_of(a) > 0; break;
    case MXK_SCALE_COMPRESSED_TENSORS: s += fraction_of(a) >= 0.75; break;
    case MXK_SCALE_EVEN:
        if (fraction_of(a) >= 1 - ldexp(0.5, -format_of(params->element).m))
            s = field_of(a) == 254 ? 999 : s + 1;
        break;
    case MXK_SCALE_RCEIL:
    case MXK_SCALE_CANN_ALG1:
        s = rounded_up(to_f32(fmax(a, (double)params->max_low_bound) * to_f32(1 / max)), true);
        break;
    case MXK_SCALE_CANN_ALG2:
        s = is_carry_form(params)
                ? cann_carry(a, dtype, g, params->dst_type_max)
                : rounded_up(to_f32(a * (double)(1 / params->dst_type_max)), false);
        break;
    default: break;
    }
    return s == 999 ? 255 : s < 0 ? 0 : s > 254 ? 254 : s;
}

/* The squared error of a block, in f32 and in order, as docs/mx.md sums it. */
static float error_under(const double *block, int count, mxk_dtype element, double factor,
                         double weight) {
    float sum = 0;
    for (int k = 0; k < count; k++) {
        const double p = fabs(to_f32(block[k] * factor));
        if (!isfinite(p)) return INFINITY;
        const float error =
            (float)(to_f32(p - decode(element, encode(element, MXK_ROUNDING_RINT, p))) * weight);
        sum = fmaf(error, error, sum);
    }
    return sum;
}

/* `global` is 0 for powers of two. */
static int least_error(const double *block, int count, mxk_dtype element, int first, float global) {
    static const int powers[] = {0, 1, -1, -2},
                     codes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, -1, -2, -3, -4, -5, -6, -7};
    const bool e4m3 = global != 0;
    int best = first;
    float least = 0;
    for (int i = 0; i < (e4m3 ? 16 : 4); i++) {
        const int s = first + (e4m3 ? codes : powers)[i];
        if (s < e4m3 || s > (e4m3 ? 126 : 254 - ilogb(largest(element)))) continue;
        const double d = e4m3 ? decode(MXK_E4M3, s) : ldexp(1, s - first);
        const float error = error_under(
            block, count, element, e4m3 ? to_f32((double)(1 / global) / d) : ldexp(1, 127 - s), d);
        if (i == 0 || error < least) best = s, least = error;
    }
    return best;
}

static int quantize_e8m0(double *block, int count, mxk_dtype dtype, const geometry *g,
                         const mxk_mx_params *params) {
    double a = 0;
    for (int k = 0; k < count; k++) a = isnan(block[k]) ? HUGE_VAL : fmax(a, fabs(block[k]));
    int s = e8m0_scale(a, dtype, g, params);
    if (params->scale_rule == MXK_SCALE_MSE && s != 255)
        s = least_error(block, count, params->element, s, 0);
    const bool flush =
        s == 0 && (params->scale_rule == MXK_SCALE_CANN_ALG0 || is_carry_form(params));
    for (int k = 0; k < count; k++) {
        const double exact = flush ? copysign(0, block[k]) : ldexp(block[k], 127 - s);
        block[k] = s == 255                                   ? 0
                   : dtype == MXK_BF16 && fabs(exact) < 1e-37 ? to_bf16(exact)
                                                              : to_f32(exact);
    }
    return s;
}

static int quantize_cann_nvfp4(double *block, int count, float low) {
    double a = nan("");
    for (int k = 0; k < count; k++) a = fmax(a, fabs(block[k])); /* fmax skips NaN */
    int s = isnan(a) ? 0x7F : 0;
    if (a > 0)
        s = encode(MXK_E4M3, MXK_ROUNDING_RINT, to_f32(fmax(a, (double)low) * to_f32(1.0 / 6)));
    const double r = a == 0 ? 0 : to_f32(1 / decode(MXK_E4M3, s));
    for (int k = 0; k < count; k++) block[k] = isnan(block[k] * r) ? 6 : to_f32(block[k] * r);
    return s;
}

static int quantize_by_divisor(double *block, int count, double a, double divisor) {
    int s = isinf(a) ? 0x7F : encode(MXK_E4M3, MXK_ROUNDING_RINT, to_f32(divisor * to_f32(a / 6)));
    if (s == 0) s = 0x20;
    const double step = to_f32(decode(MXK_E4M3, s) / divisor);
    for (int k = 0; k < count; k++) block[k] = isnan(block[k] / step) ? 0 : to_f32(block[k] / step);
    return s;
}

static int quantize_nvfp4(double *block, int count, float global, mxk_scale_rule rule) {
    double a = 0;
    for (int k = 0; k < count; k++) a = isnan(block[k]) ? HUGE_VAL : fmax(a, fabs(block[k]));
    if (rule == MXK_SCALE_NVFP4_COMPRESSED_TENSORS)
        return quantize_by_divisor(block, count, a, (double)global);
    const double ideal = fmax(to_f32(to_f32(a / 6) / (double)global), 1.0 / 64);
    int s = isinf(a) ? 0x7F : encode(MXK_E4M3, MXK_ROUNDING_RINT, ideal);
    if (rule == MXK_SCALE_NVFP4_MSE && s != 0x7F)
        s = least_error(block, count, MXK_E2M1, s, global);
    const double r = to_f32((double)(1 / global) / decode(MXK_E4M3, s));
    for (int k = 0; k < count; k++) block[k] = isnan(block[k] * r) ? 0 : to_f32(block[k] * r);
    return s;
}

static int64_t element_count(const mxk_tensor *x) {
    int64_t count = 1;
    for (int d = 0; d < x->rank; d++) count *= x->shape[d];
    return count;
}

float oracle_global_scale(const mxk_tensor *x, mxk_scale_rule rule) {
    double a = 0;
    for (int64_t i = element_count(x) - 1; i >= 0; i--) {
        const double value = oracle_load(x->dtype, x->data, i);
        if (isfinite(value)) a = fmax(a, fabs(value));
    }
    const float divisor = (float)(to_f32(1 / a) * 2688);
    if (rule == MXK_SCALE_NVFP4_COMPRESSED_TENSORS) return isinf(divisor) ? 1 : divisor;
    return a == 0 ? 1 : fmaxf((float)a / (rule == MXK_SCALE_NVFP4 ? 2688.0F : 1536.0F), FLT_MIN);
}

void oracle_quantize(const mxk_tensor *x, const mxk_mx_params *params, float global, uint8_t *codes,
                     uint8_t *scales) {
    const geometry g = geometry_of(x, params);
    const int per_byte = format_of(params->element).bits == 4 ? 2 : 1;
    memset(codes, 0, (size_t)(element_count(x) / per_byte));
    memset(scales, 0, (size_t)oracle_scale_bytes(x, params));
    for (int64_t n = 0; n < g.outer * g.blocks * g.inner; n++) {
        const int64_t o = n / g.inner / g.blocks, b = n / g.inner % g.blocks, i = n % g.inner;
        const int64_t top = b * params->block_size, first = (o * g.length + top) * g.inner + i;
        const int count =
            g.length - top < params->block_size ? (int)(g.length - top) : params->block_size;
        double block[1024];
        for (int k = 0; k < count; k++)
            block[k] = oracle_load(x->dtype, x->data, first + k * g.inner);

        const mxk_scale_rule rule = params->scale_rule;
        scales[scale_index(&g, params->scale_layout, o, b, i)] =
            (uint8_t)(has_global_scale(rule) ? quantize_nvfp4(block, count, global, rule)
                      : rule == MXK_SCALE_CANN_ALG3
                          ? quantize_cann_nvfp4(block, count, params->max_low_bound)
                          : quantize_e8m0(block, count, x->dtype, &g, params));
        for (int k = 0; k < count; k++) {
            const int64_t at = first + k * g.inner;
            const int code = encode(params->element, params->rounding, block[k]);
            codes[at / per_byte] |= (uint8_t)(code << at % per_byte * 4);
        }
    }
}

static double held_to(mxk_dtype dtype, double value) {
    const double most = dtype == MXK_F32 ? (double)FLT_MAX : largest(dtype);
    return isfinite(value) ? fmax(-most, fmin(value, most)) : value;
}

void oracle_dequantize(const uint8_t *codes, const uint8_t *scales, const mxk_mx_params *params,
                       float global, const mxk_tensor *out) {
    const geometry g = geometry_of(out, params);
    const bool nibbles = format_of(params->element).bits == 4;
    for (int64_t at = element_count(out) - 1; at >= 0; at--) {
        const int64_t o = at / g.inner / g.length, b = at / g.inner % g.length / params->block_size;
        const int s = scales[scale_index(&g, params->scale_layout, o, b, at % g.inner)];
        double scale = s == 255 ? nan("") : ldexp(1, s - 127);
        if (params->scale_rule == MXK_SCALE_NVFP4_COMPRESSED_TENSORS)
            scale = to_f32(held_to(MXK_F32, decode(MXK_E4M3, s) / (double)global));
        else if (is_nvfp4(params->scale_rule))
            scale = to_f32(held_to(MXK_F32, decode(MXK_E4M3, s) * (double)global));
        const int code = nibbles ? codes[at / 2] >> at % 2 * 4 & 15 : codes[at];
        const double value = held_to(out->dtype, decode(params->element, code) * scale);
        oracle_store(out->dtype, out->data, at, to_f32(value));
    }
}
