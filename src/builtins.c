/* The back ends that are linked in. This is the one file above both core and the back ends. */
#include "core/registry.h"
#include "cpu/cpu.h"

const mxk_kernel_list *const mxk_builtin_kernels[] = {&mxk_cpu_kernels, NULL};
