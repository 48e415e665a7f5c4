/* The library's C headers, for C++. The module has its own copy of the few functions about views
 * that they declare. */
#ifndef MXKIT_CUDA_LIBRARY_CUH
#define MXKIT_CUDA_LIBRARY_CUH

#include <cmath>

#include <cuda_runtime.h>

extern "C" {
#include "core/dims.h"
#include "core/global_scale.h"
#include "core/index_error.h"
#include "core/plugin.h"
#include "core/status.h"
#include "core/tensor.h"
#include "formats/hadamard.h"
#include "formats/nearest.h"
#include "formats/noise.h"
#include "formats/norm_grad.h"
#include "formats/row_stats.h"
#include "jobs/broadcast.h"
#include "jobs/norm.h"
#include "jobs/norm_grad.h"
#include "jobs/steps/groups.h"
#include "jobs/steps/index_grad.h"
#include "jobs/swiglu.h"
}

#endif
