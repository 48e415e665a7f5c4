/* A plug-in that lets put_along_axis add complex numbers, which mxkit itself can only assign. It
 * sees each as a pair of reals, and passes that job on to the built-in kernel.
 *
 *   mxkit info --plugin example-complex-plugin.so
 *   mxkit.load_plugin("example-complex-plugin.so")
 */
#include "core/plugin.h"
#include "jobs/indexing.h"

static const mxk_host *host;

/* A job, and the views that it points to. */
typedef struct real_job {
    mxk_index_job job;
    mxk_tensor arr, out;
    const mxk_kernel *kernel;
} real_job;

/* Appends a dimension of 2, with that stride, to a view whose elements split into `parts`. */
static void append_pair(mxk_tensor *view, mxk_dtype dtype, int parts) {
    for (int d = 0; d < view->rank; d++) view->strides[d] *= view->shape[d] > 1 ? parts : 0;
    view->dtype = dtype;
    view->shape[view->rank] = 2;
    view->strides[view->rank++] = parts - 1;
}

/* False for a job that is no sum, or has no room for another dimension. */
static bool see_as_reals(const mxk_index_job *job, real_job *real) {
    const mxk_reduce reduce = job->reduction.reduce;
    if ((reduce != MXK_REDUCE_ADD && reduce != MXK_REDUCE_MEAN) || job->out->rank == MXK_MAX_RANK)
        return false;
    const mxk_dtype dtype = job->reduction.dtype == MXK_C64 ? MXK_F32 : MXK_F64;
    mxk_tensor *views = real->job.views;
    real->job = *job;
    real->job.reduction.dtype = dtype;
    real->job.pitch *= 2;
    append_pair(&views[MXK_LINES], dtype, 2);
    append_pair(&views[MXK_VALUES], dtype, 2);
    append_pair(&views[MXK_INDICES], views[MXK_INDICES].dtype, 1);

    real->out = *job->out;
    append_pair(&real->out, dtype, 2);
    real->job.out = &real->out;
    if (job->arr) {
        real->arr = *job->arr;
        append_pair(&real->arr, dtype, 2);
        real->job.arr = &real->arr;
    }
    real->kernel = host->builtin_kernel(
        &(mxk_kernel_key){MXK_OP_PUT_ALONG_AXIS, MXK_DEVICE_CPU, MXK_LAYOUT_STRIDED, dtype});
    return true;
}

static mxk_status put(const mxk_context *context, const void *job) {
    real_job real;
    if (see_as_reals(job, &real)) return real.kernel->run(context, &real.job);
    host->set_message("complex numbers take only add and mean, up to rank %d", MXK_MAX_RANK - 1);
    return MXK_ERROR_UNSUPPORTED;
}

static size_t scratch_bytes(const mxk_context *context, const void *job) {
    real_job real;
    return see_as_reals(job, &real) ? real.kernel->scratch_bytes(context, &real.job) : 0;
}

static mxk_status keep_host(const mxk_host *given) {
    host = given;
    return MXK_OK;
}

static const mxk_kernel kernels[] = {
    {{MXK_OP_PUT_ALONG_AXIS, MXK_DEVICE_CPU, MXK_LAYOUT_STRIDED, MXK_C64},
     put,
     NULL,
     scratch_bytes},
    {{MXK_OP_PUT_ALONG_AXIS, MXK_DEVICE_CPU, MXK_LAYOUT_STRIDED, MXK_C128},
     put,
     NULL,
     scratch_bytes},
};

MXK_PLUGIN("complex", kernels, keep_host);
