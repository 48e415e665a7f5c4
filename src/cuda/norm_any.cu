/* Apart from the other norm kernels, since only these may spill registers. */
#include "cuda/norm_kernel.cuh"

mxk_status launch_any_norm(const mxk_context *context, const norm_arguments &a) {
    return launch_norm<row_access::any>(context, a);
}
