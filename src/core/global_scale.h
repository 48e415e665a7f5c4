/* The check of NVFP4's global scale, for a back end that can read it. */
#ifndef MXKIT_CORE_GLOBAL_SCALE_H
#define MXKIT_CORE_GLOBAL_SCALE_H

#include <float.h>
#include <stdbool.h>

#include "core/status.h"

MXK_SHARED bool mxk_is_global_scale(float value) { return value >= FLT_MIN && value <= FLT_MAX; }

static inline mxk_status mxk_check_global_scale(float value) {
    if (mxk_is_global_scale(value)) return MXK_OK;
    return MXK_FAIL(MXK_ERROR_VALUE, "global_scale is %g; it must be a positive normal number",
                    (double)value);
}

#endif
