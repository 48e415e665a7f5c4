/* Raising and passing on errors. */
#ifndef MXKIT_CORE_STATUS_H
#define MXKIT_CORE_STATUS_H

#include <mxkit/status.h>

#include "core/common.h"

void mxk_set_message(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));
void mxk_prefix_message(const char *function) __attribute__((cold));

/* A plug-in may fail without a message, which would leave an earlier call's in place. So take this
 * thread's count of messages before calling it, and pass that on with a failure. */
unsigned mxk_message_count(void);
void mxk_ensure_message(unsigned count_before, const char *plugin, mxk_status status)
    __attribute__((cold));

/* `return MXK_FAIL(status, format, ...)` says what is wrong. */
#define MXK_FAIL(status, ...) (mxk_set_message(__VA_ARGS__), (status))

#define MXK_TRY(call)                                        \
    do {                                                     \
        const mxk_status status_ = (call);                   \
        if (MXK_UNLIKELY(status_ != MXK_OK)) return status_; \
    } while (0)

/* Each public function returns through this, which adds its name to the message. */
static inline mxk_status mxk_report(const char *function, mxk_status status) {
    if (status != MXK_OK) mxk_prefix_message(function);
    return status;
}

static inline mxk_status mxk_check_not_null(const char *name, const void *pointer) {
    return pointer ? MXK_OK : MXK_FAIL(MXK_ERROR_NULL, "%s is NULL", name);
}

#endif
