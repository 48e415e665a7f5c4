/* DynamicMxQuant, in which scaleAlg is 0 or 1. docs/aclnn.md has the other limits. */
#ifndef MXKIT_ACLNN_DYNAMIC_MX_QUANT_H
#define MXKIT_ACLNN_DYNAMIC_MX_QUANT_H

#include <aclnn/acl_meta.h>

/* Checks and captures the arguments. The tensors' data must last until the launch. */
MXK_ACL_API aclnnStatus aclnnDynamicMxQuantGetWorkspaceSize(
    const aclTensor *x, int64_t axis, char *roundModeOptional, int64_t dstType, int64_t blocksize,
    int64_t scaleAlg, const aclTensor *yOut, const aclTensor *mxscaleOut, uint64_t *workspaceSize,
    aclOpExecutor **executor);

/* Launches, and frees the executor. */
MXK_ACL_API aclnnStatus aclnnDynamicMxQuant(void *workspace, uint64_t workspaceSize,
                                            aclOpExecutor *executor, aclrtStream stream);

#endif
