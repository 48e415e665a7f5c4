/* The text of aclGetRecentErrMsg. */
#ifndef MXKIT_DIALECTS_ACLNN_ERRORS_H
#define MXKIT_DIALECTS_ACLNN_ERRORS_H

#include <aclnn/acl_meta.h>
#include <mxkit/status.h>

void mxk_acl_set_message(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* `return ACL_FAIL(code, format, ...)` says what is wrong. */
#define ACL_FAIL(code, ...) (mxk_acl_set_message(__VA_ARGS__), (code))

#define ACL_TRY(call)                                 \
    do {                                              \
        const aclnnStatus status_ = (call);           \
        if (status_ != ACLNN_SUCCESS) return status_; \
    } while (0)

static inline aclnnStatus mxk_acl_check_not_null(const char *name, const void *pointer) {
    return pointer ? ACLNN_SUCCESS : ACL_FAIL(ACLNN_ERR_PARAM_NULLPTR, "%s is NULL", name);
}

/* The code for a status of the library's, whose message it takes over. */
aclnnStatus mxk_acl_status(mxk_status status);

#endif
