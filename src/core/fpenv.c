/* Not inline: compilers do not know that arithmetic must stay between the two calls. */
#include "core/fpenv.h"

#ifdef __x86_64__
#include <xmmintrin.h>

/* Only MXCSR matters here, and fenv.h would also save the x87 state, which is far slower. */
enum { MXCSR_DEFAULT = 0x1F80, MXCSR_FLAGS = 0x3F };

void mxk_fpenv_enter(mxk_fpenv *saved) {
    *saved = _mm_getcsr();
    if ((*saved & ~(unsigned)MXCSR_FLAGS) != MXCSR_DEFAULT) _mm_setcsr(MXCSR_DEFAULT);
}

void mxk_fpenv_leave(const mxk_fpenv *saved) { _mm_setcsr(*saved); }

#else

void mxk_fpenv_enter(mxk_fpenv *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

void mxk_fpenv_leave(const mxk_fpenv *saved) { fesetenv(saved); }

#endif
