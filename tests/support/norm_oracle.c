#include "norm_oracle.h"

#include <math.h>

static float element(const mxk_tensor *tensor, int64_t index) {
    return (float)oracle_load(tensor->dtype, tensor->data, index);
}

static float rounded(mxk_dtype dtype, float value) {
    return (float)oracle_round(dtype, (double)value);
}

void oracle_sum(const mxk_tensor *x, const mxk_norm_params *params, int64_t width, void *sum) {
    const mxk_dtype each = params->sum_order == MXK_NORM_SUM_IN_F32 ? MXK_F32 : x->dtype;
    const bool bias_first = params->sum_order == MXK_NORM_SUM_BIAS_FIRST;
    const float alpha = rounded(each, params->residual_alpha);
    for (int64_t i = 0, count = mxk_numel(x); i < count; i++) {
        float h = element(x, i);
        if (params->bias && bias_first) h = rounded(each, h + element(params->bias, i % width));
        if (params->residual)
            h = rounded(each, h + rounded(each, alpha * element(params->residual, i)));
        if (params->bias && !bias_first) h += element(params->bias, i % width);
        oracle_store(x->dtype, sum, i, (double)h);
    }
}

oracle_stats oracle_row_stats(mxk_dtype dtype, const void *row, int64_t width, float epsilon,
                              bool centres) {
    double sum = 0, squares = 0, deviations = 0;
    for (int64_t i = 0; i < width; i++) sum += oracle_load(dtype, row, i);
    const double mean = centres ? sum / (double)width : 0;
    for (int64_t i = 0; i < width; i++) {
        const double h = oracle_load(dtype, row, i);
        squares += h * h;
        deviations += (h - mean) * (h - mean);
    }
    const double variance = deviations / (double)width;
    return (oracle_stats){mean, variance, 1 / sqrt(variance + (double)epsilon),
                          sqrt(squares / (double)width)};
}

oracle_column oracle_column_at(const mxk_norm_params *params, int64_t column) {
    oracle_column own = {1, -0.0F};
    if (params->weight) own.factor = element(params->weight, column);
    if (params->weight && params->weight_offset != 0) own.factor += params->weight_offset;
    if (params->norm_bias) own.shift = element(params->norm_bias, column);
    return own;
}

float oracle_y_in_f32(mxk_dtype dtype, const mxk_norm_params *params, float h, float mean,
                      float inv_std, oracle_column column) {
    const float n = rounded(params->round_before_weight ? dtype : MXK_F32, (h - mean) * inv_std);
    return n * column.factor + column.shift;
}

uint8_t oracle_static_code(const mxk_static_quant_params *quant, float y) {
    const double quotient = (double)(y * quant->multiplier / quant->scale);
    const double low = (double)quant->min, high = (double)quant->max;
    if (quant->element == MXK_E4M3)
        return isnan(quotient) ? 0x7F
                               : oracle_e4m3(quotient <= low    ? low
                                             : quotient >= high ? high
                                                                : quotient);
    if (isnan(quotient)) return 0;
    const double whole = quant->rounding == MXK_ROUNDING_ROUND ? round(quotient) : rint(quotient);
    return (uint8_t)(int)fmin(fmax(whole, low), high);
}
