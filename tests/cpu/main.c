#include "checkasm.h"

enum { SHORT_LENGTHS = 140, REPEATS = 6, LONG_TRIALS = 40, LONGEST = 1100 };

static void run_check(check_fn *check) {
    const mxk_microkernels *reference = mxk_microkernels_for(MXK_ISA_SCALAR);
    int tiers = 0;
    FOR_EACH_TIER (context) {
        if (context.max_isa == MXK_ISA_SCALAR) continue;
        print_message("  %s\n", mxk_isa_name(context.max_isa));
        tiers++;
        for (int trial = 0; trial < SHORT_LENGTHS * REPEATS + LONG_TRIALS; trial++) {
            const int length = trial < SHORT_LENGTHS * REPEATS
                                   ? 1 + trial / REPEATS
                                   : random_between(SHORT_LENGTHS, LONGEST);
            check(reference, mxk_microkernels_for(context.max_isa), length);
            free_guarded();
        }
    }
    if (!tiers) skip();
}

#define CHECK(name) \
    TEST(name) { run_check(check_##name); }
#include "checks.inc"
#undef CHECK

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
#define CHECK(name) RUN(name),
#include "checks.inc"
    };
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
