#include "test.h"

#include <fenv.h>
#include <inttypes.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "cpu/cpu.h"
#include "formats/reduce.h"

const mxk_dtype float_dtypes[3] = {MXK_F32, MXK_F16, MXK_BF16};
const mxk_dtype element_dtypes[7] = {MXK_E4M3, MXK_E5M2, MXK_E2M3, MXK_E3M2,
                                     MXK_E2M1, MXK_E1M2, MXK_I8};

void load_test_plugin(void) {
    const char *path = getenv("MXKIT_TEST_PLUGIN");
    if (path) assert_ok(mxk_plugin_load(path));
}

bool tests_a_plugin(void) { return getenv("MXKIT_TEST_PLUGIN"); }

mxk_context reference_context(void) {
    mxk_context plain = MXK_CONTEXT;
    plain.max_isa = MXK_ISA_SCALAR, plain.threads = 1;
    plain.stream = (void *)&mxk_cpu_kernels; /* which only tests/cuda/relay.c reads */
    return plain;
}

static double real_at(const mxk_tensor *tensor, int64_t index) {
    return mxk_load_real(tensor->dtype, tensor->data, index);
}

void assert_close(const mxk_tensor *got, const mxk_tensor *expected, double share,
                  const char *what) {
    const mxk_dtype dtype = expected->dtype;
    const double last_place = dtype == MXK_BF16  ? 0x1p-7
                              : dtype == MXK_F16 ? 0x1p-10
                              : dtype == MXK_F32 ? 0x1p-23
                                                 : 0x1p-52;
    double largest = 0;
    for (int64_t i = 0; i < mxk_numel(expected); i++)
        if (isfinite(real_at(expected, i))) largest = fmax(largest, fabs(real_at(expected, i)));
    for (int64_t i = 0; i < mxk_numel(expected); i++) {
        const double a = real_at(got, i), b = real_at(expected, i);
        if (a == b || (isnan(a) && isnan(b)) ||
            (isfinite(b) && fabs(a - b) <= last_place * fabs(b) + share * largest))
            continue;
        FAIL("%s: element %lld is %.17g, not %.17g", what, (long long)i, a, b);
    }
}

bool next_tier(mxk_context *context) {
    while (++context->max_isa <= MXK_ISA_NEON) {
        mxk_context resolved = MXK_CONTEXT;
        assert_ok(mxk_context_resolve(context, &resolved));
        if (resolved.max_isa == context->max_isa) return true;
    }
    return false;
}

void upset_floating_point(void) {
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040); /* flush to zero, denormals are zero */
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24)); /* FZ, which does both */
#endif
}

void assert_bytes(const void *got, const void *expected, int64_t count, const char *what) {
    const uint8_t *a = got, *b = expected;
    if (count == 0 || memcmp(a, b, (size_t)count) == 0) return;
    int64_t at = 0;
    while (a[at] == b[at]) at++;
    FAIL("byte %" PRId64 " of %" PRId64 " is 0x%02x, not 0x%02x: %s", at, count, a[at], b[at],
         what);
}

const char *describe_mx(mxk_isa isa, const mxk_tensor *values, const mxk_mx_params *params) {
    static char text[1024];
    int used =
        snprintf(text, sizeof text,
                 "%s, %s, %s, axis %d, block %d, rule %d (%g, %g), rounding %d, layout %d, shape",
                 mxk_isa_name(isa), mxk_dtype_name(values->dtype), mxk_dtype_name(params->element),
                 params->axis, params->block_size, params->scale_rule, (double)params->dst_type_max,
                 (double)params->max_low_bound, params->rounding, params->scale_layout);
    for (int d = 0; d < values->rank; d++)
        used += snprintf(text + used, sizeof text - (size_t)used, " %" PRId64, values->shape[d]);
    return text;
}
