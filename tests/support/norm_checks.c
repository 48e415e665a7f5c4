#include "norm_checks.h"

#include <inttypes.h>
#include <math.h>

/* The limits that docs/norms.md states, in units of 2^-23. */
typedef struct limits {
    double y, stats;
} limits;

static limits limits_for(data_kind data, mxk_dtype dtype, bool centres) {
    if (data == NOISY) return (limits){4, 3};
    if (dtype == MXK_F32) return centres ? (limits){9, 7} : (limits){5, 3};
    return centres ? (limits){17, 15} : (limits){8, 6};
}

const char *describe_norm(mxk_isa isa, const mxk_tensor *x, const mxk_norm_params *params) {
    static char text[1024];
    int used =
        snprintf(text, sizeof text, "%s, %s, epsilon %g, order %d, llama %d, quant %s, axis %d of",
                 mxk_isa_name(isa), mxk_dtype_name(x->dtype), (double)params->epsilon,
                 params->sum_order, params->round_before_weight,
                 params->mx_quant       ? "mx"
                 : params->static_quant ? "static"
                                        : "none",
                 params->begin_axis);
    for (int d = 0; d < x->rank; d++)
        used += snprintf(text + used, sizeof text - (size_t)used, " %" PRId64, x->shape[d]);
    return text;
}

static norm_results run_once(norm_fn *norm, const mxk_context *context, const mxk_tensor *x,
                             mxk_norm_params params) {
    const mxk_tensor none = mxk_vector(NULL, MXK_F32, 0);
    norm_results r = {.scales = none, .sum = *x};
    assert_ok((norm == mxk_rms_norm ? mxk_rms_norm_infer : mxk_layer_norm_infer)(
        x, &params, &r.out, &r.scales, &r.inv_std));
    r.mean = r.variance = norm == mxk_rms_norm ? none : r.inv_std;
    mxk_tensor *all[] = {&r.out, &r.scales, &r.sum, &r.mean, &r.inv_std, &r.variance};
    for (int i = 0; i < COUNT(all); i++) allocate(all[i]);
    params.residual_out = &r.sum;
    params.inv_std = &r.inv_std;
    if (params.mx_quant) params.scales = &r.scales;
    if (norm == mxk_layer_norm) params.mean = &r.mean;
    if (norm == mxk_layer_norm) params.variance = &r.variance;
    assert_ok(any_way_norm(norm, context, x, &params, &r.out));
    return r;
}

static void assert_same(const mxk_tensor *got, const mxk_tensor *expected, const char *what) {
    assert_bytes(got->data, expected->data, (int64_t)mxk_nbytes(expected), what);
}

static double last_place(mxk_dtype dtype, double value) {
    const int bits = dtype == MXK_F32 ? 23 : dtype == MXK_F16 ? 10 : 7;
    const double least = dtype == MXK_F16 ? 0x1p-14 : 0x1p-126;
    return ldexp(1, ilogb(fmin(fmax(fabs(value), least), 0x1p127)) - bits);
}

/* The element must be what some number within `slack` of `exact` rounds to. */
static void assert_near(const mxk_tensor *got, int64_t i, double exact, double slack,
                        const char *name, const char *what) {
    const double value = oracle_load(got->dtype, got->data, i);
    if (isnan(exact)) {
        uint8_t nan[4];
        const int size = mxk_dtype_bits(got->dtype) / 8;
        oracle_store(got->dtype, nan, 0, exact);
        assert_bytes((uint8_t *)got->data + i * size, nan, size, what);
        return;
    }
    if (!isfinite(exact) || !isfinite(slack)) slack = 0;
    if (value >= oracle_round(got->dtype, exact - slack) &&
        value <= oracle_round(got->dtype, exact + slack))
        return;
    FAIL("%s[%" PRId64 "] is %.9g, not within %g of %.9g: %s", name, i, value, slack, exact, what);
}

/* One row of a call with no quantiser, and of the static codes for it if there are any. */
typedef struct row_check {
    const norm_results *plain, *quantised;
    const mxk_norm_params *params;
    int64_t row, width;
    bool centres;
    limits most;
    const char *what;
} row_check;

static void check_value(const row_check *c, oracle_stats stats, int64_t column) {
    const int64_t i = c->row * c->width + column;
    const mxk_dtype dtype = c->plain->sum.dtype;
    const oracle_column own = oracle_column_at(c->params, column);
    const double factor = (double)own.factor, shift = (double)own.shift;
    const double n = (oracle_load(dtype, c->plain->sum.data, i) - stats.mean) * stats.inv_std;
    /* The terms of LayerNorm's mean count as 1 here, and not as their size: a large mean is no
     * excuse. */
    const double term = fabs(n) + (c->centres ? fmin(stats.size * stats.inv_std, 1) : 0);
    double slack =
        c->most.y * 0x1p-23 * ((term + 0x1p-126) * fabs(factor) + fabs(shift) + 0x1p-126);
    if (c->params->round_before_weight) slack += last_place(dtype, n) / 2 * fabs(factor);
    /* Where f32 itself overflows or underflows midway, float64 is no guide. */
    if (isfinite(factor) && fabs(n * factor) > 0x1p127) return;
    if (isinf(factor) && fabs(n) < 0x1p-14) return;
    assert_near(&c->plain->out, i, n * factor + shift, slack, "out", c->what);
}

static void check_exactly(const row_check *c, int64_t column) {
    const int64_t i = c->row * c->width + column;
    const norm_results *r = c->plain;
    const mxk_dtype dtype = r->sum.dtype;
    const float y = oracle_y_in_f32(
        dtype, c->params, (float)oracle_load(dtype, r->sum.data, i),
        c->centres ? (float)oracle_load(MXK_F32, r->mean.data, c->row) : 0,
        (float)oracle_load(MXK_F32, r->inv_std.data, c->row), oracle_column_at(c->params, column));
    uint8_t expected[4];
    const int size = mxk_dtype_bits(dtype) / 8;
    oracle_store(dtype, expected, 0, (double)y);
    assert_bytes((uint8_t *)r->out.data + i * size, expected, size, c->what);
    if (!c->params->static_quant) return;
    expected[0] = oracle_static_code(c->params->static_quant, y);
    assert_bytes((uint8_t *)c->quantised->out.data + i, expected, 1, c->what);
}

static void check_row(const row_check *c) {
    const mxk_tensor *sum = &c->plain->sum;
    const uint8_t *h = (uint8_t *)sum->data + c->row * c->width * mxk_dtype_bits(sum->dtype) / 8;
    const oracle_stats stats =
        oracle_row_stats(sum->dtype, h, c->width, c->params->epsilon, c->centres);
    assert_near(&c->plain->inv_std, c->row, stats.inv_std, c->most.stats * 0x1p-23 * stats.inv_std,
                "inv_std", c->what);
    if (c->centres)
        assert_near(&c->plain->mean, c->row, stats.mean,
                    c->most.stats * 0x1p-23 * stats.size + 0x1p-149, "mean", c->what);
    /* It goes as the square of inv_std, so it has twice the error. */
    if (c->centres)
        assert_near(&c->plain->variance, c->row, stats.variance,
                    c->most.stats * 0x1p-22 * stats.variance + 0x1p-149, "variance", c->what);

    const bool ordinary = !isfinite(stats.size) || (stats.size > 0x1p-29 && stats.size < 0x1p48 &&
                                                    fabs(stats.mean) < 0.49 * stats.size);
    for (int64_t column = 0; column < c->width; column++) {
        check_value(c, stats, column);
        if (ordinary) check_exactly(c, column);
    }
}

static void check_mx(const norm_results *plain, const norm_results *quantised,
                     const mxk_mx_params *params, const char *what) {
    const mxk_tensor *global = params->global_scale;
    uint8_t *codes = guarded(mxk_numel(&plain->out)),
            *scales = guarded(oracle_scale_bytes(&plain->out, params));
    oracle_quantize(&plain->out, params, global ? (float)oracle_load(MXK_F32, global->data, 0) : 1,
                    codes, scales);
    assert_bytes(quantised->scales.data, scales, oracle_scale_bytes(&plain->out, params), what);
    assert_bytes(quantised->out.data, codes, (int64_t)mxk_nbytes(&quantised->out), what);
}

norm_results check_norm_of(data_kind data, norm_fn *norm, const mxk_tensor *x,
                           const mxk_norm_params *params) {
    mxk_norm_params unquantised = *params;
    unquantised.mx_quant = NULL;
    unquantised.static_quant = NULL;
    const norm_results plain = run_once(norm, NULL, x, unquantised);
    const norm_results first =
        params->mx_quant || params->static_quant ? run_once(norm, NULL, x, *params) : plain;

    const int64_t rows = mxk_numel(&plain.inv_std), width = rows ? mxk_numel(x) / rows : 0;
    row_check c = {&plain,
                   &first,
                   params,
                   0,
                   width,
                   norm == mxk_layer_norm,
                   limits_for(data, x->dtype, norm == mxk_layer_norm),
                   describe_norm(MXK_ISA_BEST, x, params)};
    mxk_tensor sum = *x;
    allocate(&sum);
    oracle_sum(x, params, width, sum.data);
    assert_same(&plain.sum, &sum, c.what);
    for (; c.row < rows; c.row++) check_row(&c);
    if (params->mx_quant) check_mx(&plain, &first, params->mx_quant, c.what);

    FOR_EACH_TIER (context) {
        schedule_at_random(&context);
        const norm_results own = run_once(norm, &context, x, *params);
        const char *what = describe_norm(context.max_isa, x, params);
        assert_same(&own.sum, &sum, what);
        assert_same(&own.mean, &plain.mean, what);
        assert_same(&own.inv_std, &plain.inv_std, what);
        assert_same(&own.variance, &plain.variance, what);
        assert_same(&own.scales, &first.scales, what);
        assert_same(&own.out, &first.out, what);
    }
    return first;
}
