/* The little of cmocka that the kernel tests use, where there are no packages. The
 * first failure ends the program. */
#ifndef MXKIT_TESTS_BARE_CMOCKA_H
#define MXKIT_TESTS_BARE_CMOCKA_H

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define print_message(...) (printf(__VA_ARGS__), fflush(stdout))
#define fail_msg(...) \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(EXIT_FAILURE))

#define skip() return

#define assert_true(claim) ((claim) ? (void)0 : fail_msg("%s is false", #claim))
#define assert_false(claim) assert_true(!(claim))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_null(pointer) assert_true(!(pointer))
#define assert_non_null assert_true
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_memory_equal(a, b, bytes) assert_true(memcmp(a, b, bytes) == 0)
#define assert_in_range(value, least, most) \
    assert_true((uintmax_t)(value) - (uintmax_t)(least) <= (uintmax_t)(most) - (uintmax_t)(least))

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state), (*tear_down)(void **state);
};

#define cmocka_unit_test_setup_teardown(run, set_up, tear_down) \
    { #run, run, set_up, tear_down }

__attribute__((unused)) static const char *test_filter = "*";
#define cmocka_set_test_filter(pattern) (test_filter = (pattern))

static inline int run_tests(const struct CMUnitTest *test, size_t count) {
    int status = EXIT_FAILURE; /* if the filter matches none */
    for (; count--; test++) {
        if (fnmatch(test_filter, test->name, 0) != 0) continue;
        print_message("%s\n", test->name);
        assert_true(test->set_up(NULL) == 0);
        test->run(NULL);
        assert_true(test->tear_down(NULL) == 0);
        status = EXIT_SUCCESS;
    }
    return status;
}

#define cmocka_run_group_tests(tests, ...) run_tests(tests, sizeof(tests) / sizeof *(tests))

#endif
