/* DynamicMxQuant in any of its versions. */
#ifndef MXKIT_TESTS_ACLNN_CALL_H
#define MXKIT_TESTS_ACLNN_CALL_H

#include <acl/acl.h>
#include <aclnnop/aclnn_dynamic_mx_quant.h>
#include <aclnnop/aclnn_dynamic_mx_quant_v2.h>
#include <aclnnop/aclnn_dynamic_mx_quant_v3.h>

#include "test.h"

/* The arguments of aclCreateTensor. */
typedef struct operand {
    void *data;
    aclDataType dtype;
    uint64_t rank;
    int64_t shape[12];
    const int64_t *strides;
    int64_t offset;
    aclFormat format;
} operand;

typedef struct aclnn_call {
    int version;
    operand x, y, mxscale;
    int64_t axis;
    const char *round_mode;
    int64_t dst_type, blocksize, scale_alg;
    double dst_type_max, max_low_bound;
} aclnn_call;

static inline aclTensor *create(const operand *o) {
    aclTensor *tensor = aclCreateTensor(o->shape, o->rank, o->dtype, o->strides, o->offset,
                                        o->format, o->shape, o->rank, o->data);
    assert_non_null(tensor);
    return tensor;
}

static inline aclnnStatus first_phase(const aclnn_call *c, const aclTensor *x, const aclTensor *y,
                                      const aclTensor *mxscale, uint64_t *size,
                                      aclOpExecutor **executor) {
    char *mode = (char *)c->round_mode;
    if (c->version == 1)
        return aclnnDynamicMxQuantGetWorkspaceSize(x, c->axis, mode, c->dst_type, c->blocksize,
                                                   c->scale_alg, y, mxscale, size, executor);
    if (c->version == 2)
        return aclnnDynamicMxQuantV2GetWorkspaceSize(x, c->axis, mode, c->dst_type, c->blocksize,
                                                     c->scale_alg, c->dst_type_max, y, mxscale,
                                                     size, executor);
    return aclnnDynamicMxQuantV3GetWorkspaceSize(x, c->axis, mode, c->dst_type, c->blocksize,
                                                 c->scale_alg, c->dst_type_max, c->max_low_bound, y,
                                                 mxscale, size, executor);
}

/* Returns the first phase's status. If that succeeds, the second must too. */
static inline aclnnStatus both_phases(const aclnn_call *c) {
    aclTensor *tensors[] = {create(&c->x), create(&c->y), create(&c->mxscale)};
    uint64_t size = 1;
    aclOpExecutor *executor = NULL;
    const aclnnStatus status = first_phase(c, tensors[0], tensors[1], tensors[2], &size, &executor);
    for (int i = 0; i < COUNT(tensors); i++) assert_int_equal(aclDestroyTensor(tensors[i]), 0);
    assert_int_equal(size, status != 0);
    assert_int_equal(!executor, status != 0);
    if (status) return status;
    assert_int_equal((c->version == 1   ? aclnnDynamicMxQuant
                      : c->version == 2 ? aclnnDynamicMxQuantV2
                                        : aclnnDynamicMxQuantV3)(NULL, size, executor, NULL),
                     0);
    return 0;
}

#endif
