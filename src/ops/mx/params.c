#include "ops/mx/params.h"

#include "core/check.h"
#include "core/status.h"

static mxk_status check_format(const mxk_mx_params *params) {
    const int block = params->block_size;
    if (mxk_element_index(params->element) < 0)
        return MXK_FAIL(MXK_ERROR_DTYPE,
                        "element is %s; it must be e4m3, e5m2, e2m3, e3m2, e2m1, e1m2 or int8",
                        mxk_dtype_name(params->element));
    if (block != 16 && (block < 32 || block > MXK_LARGEST_BLOCK || block % 32))
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "block_size is %d; it must be 16, or a multiple of 32 up to 1024", block);

    const bool nvfp4 = mxk_mx_scale_dtype(params) == MXK_E4M3;
    if ((nvfp4 || params->scale_rule == MXK_SCALE_CANN_ALG2) && params->element != MXK_E2M1)
        return MXK_FAIL(MXK_ERROR_VALUE, "element is %s; this scale_rule needs e2m1",
                        mxk_dtype_name(params->element));
    if (nvfp4 && block != 16)
        return MXK_FAIL(MXK_ERROR_VALUE, "block_size is %d; NVFP4 needs 16", block);
    return MXK_OK;
}

static mxk_status check_rule_options(const mxk_mx_params *params) {
    const mxk_scale_rule rule = params->scale_rule;
    const float max = params->dst_type_max, low = params->max_low_bound;
    if (max != 0 && !(rule == MXK_SCALE_CANN_ALG2 && max >= 6 && max <= 12))
        return MXK_FAIL(
            MXK_ERROR_VALUE,
            "dst_type_max is %g; it must be 0, or from 6 to 12 under CANN's algorithm 2",
            (double)max);
    const bool searches = rule == MXK_SCALE_MSE || rule == MXK_SCALE_NVFP4_MSE;
    if (searches && params->rounding == MXK_ROUNDING_FLOOR)
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "rounding is floor; the least squared error needs rint or round");
    const bool takes_low = rule == MXK_SCALE_CANN_ALG1 || rule == MXK_SCALE_CANN_ALG3;
    if (low != 0 && !(takes_low && low > 0 && low <= FLT_MAX))
        return MXK_FAIL(MXK_ERROR_VALUE,
                        "max_low_bound is %g; it must be 0, or finite and positive under CANN's "
                        "algorithms 1 and 3",
                        (double)low);
    return MXK_OK;
}

mxk_status mxk_mx_read_params(const char *name, const mxk_mx_params *given, mxk_mx_params *params) {
    MXK_TRY(MXK_CHECK_SIZE(name, given, MXK_MX_PARAMS));
    *params = *given;
    return MXK_OK;
}

mxk_status mxk_mx_check_params(const mxk_mx_params *params) {
    MXK_TRY(mxk_check_enum("scale_rule", "mxk_scale_rule", (int)params->scale_rule, MXK_SCALE_MSE));
    MXK_TRY(mxk_check_enum("rounding", "mxk_rounding", (int)params->rounding, MXK_ROUNDING_FLOOR));
    MXK_TRY(mxk_check_enum("scale_layout", "mxk_scale_layout", (int)params->scale_layout,
                           MXK_SCALE_LAYOUT_SWIZZLED));
    MXK_TRY(check_format(params));
    return check_rule_options(params);
}

static void use_ratio(mxk_mx_codec *codec, float max, uint32_t zero_up_to) {
    codec->formula = MXK_FORMULA_RATIO;
    codec->ratio = 1 / max;
    codec->zero_up_to = zero_up_to;
}

/* CANN's algorithm 2 for a maximum of 6 or 7: one more than floor when the peak's significand, as a
 * bf16, is above 1.5 or 1.75. CANN's kernels reach that bf16 in three ways, by dtype and shape. */
static void use_cann_carry(mxk_mx_codec *codec, float max, const mxk_tensor *values, int axis) {
    const mxk_dtype dtype = codec->dtype;
    enum { TRUNCATED = 0, ROUNDED = 0x7FFF, EXACT = 0xFFFF };
    int64_t inner = 1;
    for (int d = axis + 1; d < values->rank; d++) inner *= values->shape[d];
    const bool last = axis == values->rank - 1;

    uint32_t reduction = ROUNDED;
    if (dtype == MXK_BF16 || (dtype == MXK_F32 && last)) reduction = TRUNCATED;
    if (dtype == MXK_F16 && !last && values->shape[axis] < 32 && inner <= 128) reduction = EXACT;
    codec->carry = (max == 7 ? 0x1F0000 : 0x3F0000) + reduction;
    if (reduction == ROUNDED) codec->nan_from = 0x7F7F8000; /* rounds to bf16's Inf */
    codec->flush = true;
}

void mxk_mx_resolve_codec(const mxk_mx_params *params, mxk_dtype dtype, const mxk_tensor *values,
                          int axis, mxk_mx_codec *codec) {
    const mxk_element *element = &mxk_elements[mxk_element_index(params->element)];
    *codec = (mxk_mx_codec){
        .element = *element,
        .dtype = dtype,
        .block_size = params->block_size,
        .rounding = params->rounding,
        .formula = MXK_FORMULA_CARRY,
        .nan_from = MXK_F32_INF,
        .low = fabsf(params->max_low_bound), /* -0 is allowed */
        .global = 1,
        .inverse_global = 1,
    };

    const float max = params->dst_type_max;
    switch (params->scale_rule) {
    case MXK_SCALE_FLOOR: break;
    case MXK_SCALE_CEIL: codec->carry = MXK_F32_FRACTION; break;
    case MXK_SCALE_EVEN:
        codec->carry = 1U << (22 - element->mantissa_bits);
        codec->nan_from = MXK_F32_INF - codec->carry;
        break;
    case MXK_SCALE_COMPRESSED_TENSORS: codec->carry = 1U << 21; break;
    case MXK_SCALE_CANN_ALG0: codec->flush = true; break;
    case MXK_SCALE_RCEIL:
    case MXK_SCALE_CANN_ALG1: use_ratio(codec, element->max, mxk_f32_bits(0x1p-127F)); break;
    case MXK_SCALE_CANN_ALG2:
        if (max == 0 || max == 6 || max == 7)
            use_cann_carry(codec, max, values, axis);
        else /* a subnormal quotient never rounds up */
            use_ratio(codec, max, MXK_F32_FRACTION);
        break;
    case MXK_SCALE_CANN_ALG3:
        codec->formula = MXK_FORMULA_NVFP4_CANN;
        codec->ratio = 1 / element->max;
        codec->nan_from = MXK_F32_INF + 1;
        codec->nan_product = element->max;
        break;
    case MXK_SCALE_NVFP4: codec->formula = MXK_FORMULA_NVFP4; break;
    case MXK_SCALE_NVFP4_COMPRESSED_TENSORS: codec->formula = MXK_FORMULA_NVFP4_DIVISOR; break;
    /* Above twice the least scale that saturates nothing, the values only thin out. */
    case MXK_SCALE_NVFP4_MSE:
        codec->formula = MXK_FORMULA_NVFP4, codec->steps_up = 8, codec->steps_down = 7;
        break;
    case MXK_SCALE_MSE: codec->steps_up = 1, codec->steps_down = 2; break;
    }

    /* CANN scales bf16 in bf16, where half the least subnormal rounds to zero. Only floor, which
     * takes any other negative number to a negative code, can tell. */
    if (dtype == MXK_BF16 && !mxk_scales_are_e4m3(codec)) codec->underflow_to = 0x1p-134F;
}
