/* The three versions of DynamicMxQuant. The first phase makes a plan, and the second runs it. */
#include <inttypes.h>
#include <stdlib.h>

#include <aclnnop/aclnn_dynamic_mx_quant.h>
#include <aclnnop/aclnn_dynamic_mx_quant_v2.h>
#include <aclnnop/aclnn_dynamic_mx_quant_v3.h>
#include <mxkit/plan.h>

#include "core/common.h"
#include "dialects/aclnn/errors.h"
#include "dialects/aclnn/tensor.h"

enum { X, Y, MXSCALE, TENSORS };

struct aclOpExecutor {
    mxk_plan *plan;
    const void *data[TENSORS];
};

/* The arguments of the newest version. Those that an older one lacks are 0. */
typedef struct request {
    int version;
    const aclTensor *tensors[TENSORS];
    int64_t axis;
    const char *round_mode;
    int64_t dst_type, blocksize, scale_alg;
    double dst_type_max, max_low_bound;
} request;

static const char *const tensor_names[TENSORS] = {"x", "yOut", "mxscaleOut"};

static aclnnStatus make_plan(const request *given, aclOpExecutor *executor) {
    mxk_tensor views[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        ACL_TRY(mxk_acl_view(tensor_names[i], given->tensors[i], &views[i]));
        executor->data[i] = views[i].data;
    }
    /* Each version added an algorithm. */
    if (given->scale_alg > given->version)
        return ACL_FAIL(ACLNN_ERR_PARAM_INVALID, "scaleAlg is %" PRId64 "; V%d takes at most %d",
                        given->scale_alg, given->version, given->version);
    const mxk_arg args[] = {
        mxk_arg_input("x", &views[X]),
        mxk_arg_int("axis", given->axis),
        mxk_arg_string("round_mode", given->round_mode),
        mxk_arg_int("dst_type", given->dst_type),
        mxk_arg_int("blocksize", given->blocksize),
        mxk_arg_int("scale_alg", given->scale_alg),
        mxk_arg_float("dst_type_max", given->dst_type_max),
        mxk_arg_float("max_low_bound", given->max_low_bound),
        mxk_arg_output("y", &views[Y]),
        mxk_arg_output("mxscale", &views[MXSCALE]),
    };
    return mxk_acl_status(
        mxk_plan_create("cann.DynamicMxQuant", args, MXK_COUNT(args), &executor->plan));
}

static aclnnStatus prepare(const request *given, uint64_t *workspaceSize,
                           aclOpExecutor **executor) {
    for (int i = 0; i < TENSORS; i++)
        ACL_TRY(mxk_acl_check_not_null(tensor_names[i], given->tensors[i]));
    ACL_TRY(mxk_acl_check_not_null("workspaceSize", workspaceSize));
    ACL_TRY(mxk_acl_check_not_null("executor", executor));
    /* A bad MXKIT_ISA is no fault of the arguments. */
    if (mxk_acl_status(mxk_context_resolve(NULL, &(mxk_context)MXK_CONTEXT)))
        return ACLNN_ERR_RUNTIME_ERROR;

    aclOpExecutor made;
    ACL_TRY(make_plan(given, &made));
    aclOpExecutor *kept = malloc(sizeof *kept);
    if (!kept) {
        mxk_plan_destroy(made.plan);
        return ACL_FAIL(ACLNN_ERR_RUNTIME_ERROR, "cannot allocate an executor");
    }
    *kept = made;
    *executor = kept;
    *workspaceSize = 0;
    return ACLNN_SUCCESS;
}

aclnnStatus aclnnDynamicMxQuantGetWorkspaceSize(const aclTensor *x, int64_t axis,
                                                char *roundModeOptional, int64_t dstType,
                                                int64_t blocksize, int64_t scaleAlg,
                                                const aclTensor *yOut, const aclTensor *mxscaleOut,
                                                uint64_t *workspaceSize, aclOpExecutor **executor) {
    const request given = {
        1, {x, yOut, mxscaleOut}, axis, roundModeOptional, dstType, blocksize, scaleAlg, 0, 0};
    return prepare(&given, workspaceSize, executor);
}

aclnnStatus aclnnDynamicMxQuantV2GetWorkspaceSize(
    const aclTensor *x, int64_t axis, char *roundModeOptional, int64_t dstType, int64_t blocksize,
    int64_t scaleAlg, double dstTypeMax, const aclTensor *yOut, const aclTensor *mxscaleOut,
    uint64_t *workspaceSize, aclOpExecutor **executor) {
    const request given = {
        2, {x, yOut, mxscaleOut}, axis, roundModeOptional, dstType, blocksize, scaleAlg, dstTypeMax,
        0};
    return prepare(&given, workspaceSize, executor);
}

aclnnStatus aclnnDynamicMxQuantV3GetWorkspaceSize(
    const aclTensor *x, int64_t axis, char *roundModeOptional, int64_t dstType, int64_t blocksize,
    int64_t scaleAlg, double dstTypeMax, double maxLowBound, const aclTensor *yOut,
    const aclTensor *mxscaleOut, uint64_t *workspaceSize, aclOpExecutor **executor) {
    const request given = {3,          {x, yOut, mxscaleOut},
                           axis,       roundModeOptional,
                           dstType,    blocksize,
                           scaleAlg,   dstTypeMax,
                           maxLowBound};
    return prepare(&given, workspaceSize, executor);
}

aclnnStatus aclnnDynamicMxQuant(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                aclrtStream stream) {
    (void)workspace, (void)workspaceSize, (void)stream;
    ACL_TRY(mxk_acl_check_not_null("executor", executor));
    const aclnnStatus status =
        mxk_acl_status(mxk_plan_run(NULL, executor->plan, executor->data, TENSORS));
    mxk_plan_destroy(executor->plan);
    free(executor);
    return status;
}

aclnnStatus aclnnDynamicMxQuantV2(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                  aclrtStream stream) {
    return aclnnDynamicMxQuant(workspace, workspaceSize, executor, stream);
}

aclnnStatus aclnnDynamicMxQuantV3(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor,
                                  aclrtStream stream) {
    return aclnnDynamicMxQuant(workspace, workspaceSize, executor, stream);
}
