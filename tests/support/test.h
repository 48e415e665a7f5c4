/* What every test includes: cmocka, seeded randomness, guarded memory and the tiers to run. */
#ifndef MXKIT_TESTS_TEST_H
#define MXKIT_TESTS_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <mxkit/mxkit.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* The one that MXKIT_TEST_PLUGIN names, if any. Its kernels are then the ones under test. */
void load_test_plugin(void);

/* Runs tests in order. An argument to the program filters them by name. */
#define TEST_MAIN(...)                                    \
    int main(int argc, char **argv) {                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        load_test_plugin();                               \
        if (argc > 1) cmocka_set_test_filter(argv[1]);    \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

/* Each test starts from the seed, so that it can be replayed alone. */
#define RUN(name) cmocka_unit_test_setup_teardown(name, restart_random, free_guarded_after_test)

/* Fails, saying why. Unlike cmocka's own, it tells the compiler that it does not return. */
#define FAIL(...)              \
    do {                       \
        fail_msg(__VA_ARGS__); \
        abort();               \
    } while (0)

#define assert_ok(call)                                     \
    do {                                                    \
        if ((call) != MXK_OK) FAIL("%s", mxk_last_error()); \
    } while (0)

/* The seed is MXKIT_TEST_SEED, or else 1. It is printed. */
int restart_random(void **state);
uint32_t random_bits(void);
int random_below(int limit);
int random_between(int low, int high);
#define RANDOM_OF(array) ((array)[random_below(COUNT(array))])
void random_bytes(void *bytes, int64_t count);

/* Values that are hard on a quantiser, in runs of changing character. */
void random_values(mxk_dtype dtype, void *values, int64_t count);

/* Any valid parameters but the axis, the layout and the global scale. */
mxk_mx_params random_mx_params(void);
mxk_static_quant_params random_static_params(void);

extern const mxk_dtype float_dtypes[3], element_dtypes[7];

/* Memory that faults when overrun. It lies against an inaccessible page at one end, chosen at
 * random, or a few bytes off so as to be unaligned. It starts as UNWRITTEN. */
enum { UNWRITTEN = 0xA5 };
uint8_t *guarded(int64_t bytes);

/* Frees all guarded memory, and fails if a byte next to any of it was written. */
void free_guarded(void);
int free_guarded_after_test(void **state);

/* Gives a contiguous view guarded memory. */
void allocate(mxk_tensor *tensor);

/* Steps through the tiers that this CPU has, from MXK_CONTEXT on. False after the last. */
bool next_tier(mxk_context *context);
#define FOR_EACH_TIER(context) for (mxk_context context = MXK_CONTEXT; next_tier(&(context));)

/* The scalar tier on one thread. It gets the library's own kernels even under the plug-in. */
mxk_context reference_context(void);

/* Whether there is a plug-in under test, whose sums may have another order. */
bool tests_a_plugin(void);

/* Rounds upwards and flushes subnormals, until fesetenv(FE_DFL_ENV). */
void upset_floating_point(void);

/* Fails with the first byte that differs, and `what` was being checked. */
void assert_bytes(const void *got, const void *expected, int64_t count, const char *what);

/* For contiguous floats that were summed in different orders. They may differ by a unit in their
 * last place, and by that share of the largest. */
void assert_close(const mxk_tensor *got, const mxk_tensor *expected, double share,
                  const char *what);

/* The tier, dtype and parameters as text, valid until the next call. */
const char *describe_mx(mxk_isa isa, const mxk_tensor *values, const mxk_mx_params *params);

#endif
