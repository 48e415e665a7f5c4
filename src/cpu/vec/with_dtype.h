/* Gives a loop a copy for each float dtype. It needs no tier, so portable loops use it too. */
#ifndef MXKIT_CPU_VEC_WITH_DTYPE_H
#define MXKIT_CPU_VEC_WITH_DTYPE_H

#include <mxkit/tensor.h>

/* Calls function(dtype, ...) with a constant first argument. */
#define WITH_DTYPE(dtype, function, ...)                    \
    ((dtype) == MXK_BF16  ? function(MXK_BF16, __VA_ARGS__) \
     : (dtype) == MXK_F16 ? function(MXK_F16, __VA_ARGS__)  \
                          : function(MXK_F32, __VA_ARGS__))

#endif
