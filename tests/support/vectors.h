/* Cases whose outputs came from CANN's and torchao's own reference code. They are not part of the
 * project: MXKIT_VECTORS names their folder, and without them a test exits as skipped. */
#ifndef MXKIT_TESTS_VECTORS_H
#define MXKIT_TESTS_VECTORS_H

#include "containers/safetensors/safetensors.h"
#include "test.h"

typedef void case_check(const input_shard *file, json_object *one_case);
void check_each_case(const char *name, size_t expected_cases, case_check *check);

json_object *field(json_object *object, const char *key);
const char *text(json_object *object, const char *key);
int number(json_object *object, const char *key);

/* One of a case's tensors, in guarded memory. */
mxk_tensor load(const input_shard *file, json_object *one_case, const char *part);

#endif
