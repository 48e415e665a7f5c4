/* Each tier's micro-kernels against scalar's, on the same random input in guarded memory. */
#ifndef MXKIT_TESTS_CHECKASM_H
#define MXKIT_TESTS_CHECKASM_H

#include "cpu/microkernels.h"
#include "support/test.h"

/* One random trial, with a problem of about `length` steps: the harness goes through every length
 * up to a few vectors, and then longer ones. */
typedef void check_fn(const mxk_microkernels *reference, const mxk_microkernels *tier, int length);

#define CHECK(name) check_fn check_##name;
#include "checks.inc"
#undef CHECK

#endif
