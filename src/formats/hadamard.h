/* The random Hadamard transform of 16 values, with the order of operations that every tier keeps.
 */
#ifndef MXKIT_FORMATS_HADAMARD_H
#define MXKIT_FORMATS_HADAMARD_H

#include "core/common.h"

enum { MXK_HADAMARD_POINTS = 16 };

/* The quarter comes first, so that no sum overflows unless a result does. */
MXK_SHARED float mxk_hadamard_factor(uint32_t signs, int point) {
    return signs >> point & 1 ? -0.25F : 0.25F;
}

#ifdef __CUDACC__
#define MXK_UNROLL_16 _Pragma("unroll")
#else
#define MXK_UNROLL_16 _Pragma("GCC unroll 16")
#endif

/* On an array of 16 floats, or vectors of them, that have their factors. */
#define MXK_BUTTERFLIES(type, values)                        \
    MXK_UNROLL_16 for (int level = 0; level < 4; level++) {  \
        MXK_UNROLL_16 for (int low = 0; low < 16; low++) {   \
            const int high = low | 1 << level;               \
            if (high == low) continue;                       \
            const type sum = (values)[low] + (values)[high]; \
            (values)[high] = (values)[low] - (values)[high]; \
            (values)[low] = sum;                             \
        }                                                    \
    }

#endif
