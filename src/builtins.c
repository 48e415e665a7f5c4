/* The back ends and dialects that are linked in. The layers that list them do not name them. */
#include "core/registry.h"
#include "cpu/cpu.h"
#include "dialects/dialects.h"

const mxk_kernel_list *const mxk_builtin_kernels[] = {&mxk_cpu_kernels, NULL};

const mxk_dialect *const mxk_dialects[] = {&mxk_native_dialect, &mxk_paddle_dialect,
                                           &mxk_torch_dialect,  &mxk_onnx_dialect,
                                           &mxk_cann_dialect,   NULL};
