/* The way in and out of every op. */
#ifndef MXKIT_OPS_ENTRY_H
#define MXKIT_OPS_ENTRY_H

#include "core/fpenv.h"
#include "core/status.h"

/* The body of a public function: returns the status of `call`, made in the default floating-point
 * environment, with the function's name on any message. */
#define MXK_ENTRY(call)               \
    mxk_fpenv saved;                  \
    mxk_fpenv_enter(&saved);          \
    const mxk_status status = (call); \
    mxk_fpenv_leave(&saved);          \
    return mxk_report(__func__, status)

#endif
