/* Results must not depend on the caller's rounding mode, flush-to-zero or traps, and the caller's
 * settings and exception flags must survive a call. So an op, and each task on another thread, runs
 * between these two. */
#ifndef MXKIT_CORE_FPENV_H
#define MXKIT_CORE_FPENV_H

#ifdef __x86_64__
typedef unsigned mxk_fpenv;
#else
#include <fenv.h>
typedef fenv_t mxk_fpenv;
#endif

void mxk_fpenv_enter(mxk_fpenv *saved);
void mxk_fpenv_leave(const mxk_fpenv *saved);

#endif
