/* A plug-in that takes over the CPU's jobs: it moves their tensors to the device, runs the CUDA
 * module's kernel there, and brings the results back. So the kernel tests run on the module as they
 * stand, real or emulated. Quantisers and norms go through a CUDA graph, as they promise they can.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda_runtime_api.h>

#include "core/plugin.h"
#include "core/tensor.h"
#include "jobs/broadcast.h"
#include "jobs/indexing.h"
#include "jobs/norm.h"

#define MUST(call) must(call, #call)

static void must(cudaError_t error, const char *call) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "relay: %s: %s\n", call, cudaGetErrorString(error));
    abort();
}

static const mxk_plugin *module;
static cudaStream_t stream;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool one_in(int count) {
    static unsigned seed = 1;
    return rand_r(&seed) % count == 0;
}

/* The bytes that a view spans, and their copy. */
typedef struct moved {
    mxk_tensor view; /* on the device */
    const void *origin;
    uint8_t *host, *device, *allocation;
    size_t bytes;
    bool is_written;
} moved;

/* One job's visit to the device. */
typedef struct trip {
    moved tensors[24];
    int count;
    bool keeps_offsets; /* from 16 bytes; else all is aligned, as the fastest kernels need */
} trip;

static void allocate(const trip *t, moved *own, int64_t below, int64_t size) {
    const uintptr_t offset = t->keeps_offsets ? (uintptr_t)own->origin % 16 & -(uintptr_t)size : 0;
    const size_t skipped = (offset - (size_t)below) % 16;
    MUST(cudaMallocAsync((void **)&own->allocation, skipped + own->bytes, stream));
    own->device = own->allocation + skipped;
    MUST(cudaMemcpyAsync(own->device, own->host, own->bytes, cudaMemcpyHostToDevice, stream));
}

enum { READ, WRITTEN };

static const mxk_tensor *move(trip *t, const mxk_tensor *tensor, bool is_written) {
    if (!tensor) return NULL;
    moved *own = &t->tensors[t->count++];
    *own = (moved){.view = *tensor, .origin = tensor->data, .is_written = is_written};
    own->view.device.type = MXK_DEVICE_CUDA;
    if (mxk_numel(tensor) == 0) return &own->view;
    int64_t below = 0, above = 1;
    for (int d = 0; d < tensor->rank; d++) {
        const int64_t far = (tensor->shape[d] - 1) * tensor->strides[d];
        *(far < 0 ? &below : &above) += llabs(far);
    }
    below = mxk_bytes_of(below, tensor->dtype);
    own->host = (uint8_t *)tensor->data - below;
    own->bytes = (size_t)(below + mxk_bytes_of(above, tensor->dtype));
    for (const moved *other = t->tensors; other < own; other++) /* as in work in place */
        if (other->host == own->host && other->bytes == own->bytes) own->device = other->device;
    if (!own->device) allocate(t, own, below, mxk_bytes_of(1, tensor->dtype));
    own->view.data = own->device + below;
    return &own->view;
}

static void *move_bytes(trip *t, const void *data, mxk_dtype dtype, size_t count, bool is_written) {
    const mxk_tensor view = mxk_vector(data, dtype, (int64_t)count);
    return data ? move(t, &view, is_written)->data : NULL;
}

static void begin(trip *t) {
    pthread_mutex_lock(&lock);
    t->count = 0;
    t->keeps_offsets = one_in(4);
}

static const mxk_kernel *find(const char *op) {
    const mxk_kernel *kernel = module->kernels.kernels;
    while (strcmp(kernel->key.op, op) != 0) kernel++;
    return kernel;
}

static mxk_status run_as_graph(const mxk_kernel *kernel, const mxk_context *context,
                               const void *job) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const mxk_status status = kernel->run(context, job);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&ready, graph, 0));
    MUST(cudaGraphLaunch(ready, stream));
    MUST(cudaGraphExecDestroy(ready));
    MUST(cudaGraphDestroy(graph));
    return status;
}

/* Results come back after a failure too, so that the tests see whether any was written. */
static mxk_status finish(trip *t, mxk_context context, const char *op, const void *job) {
    const mxk_kernel *kernel = find(op);
    context.stream = stream;
    context.scratch = move_bytes(t, context.scratch, MXK_U8, context.scratch_bytes, READ);
    const mxk_status status =
        kernel->scratch_bytes ? kernel->run(&context, job) : run_as_graph(kernel, &context, job);
    for (const moved *own = t->tensors; own < t->tensors + t->count; own++)
        if (own->is_written && own->bytes)
            MUST(cudaMemcpyAsync(own->host, own->device, own->bytes, cudaMemcpyDeviceToHost,
                                 stream));
    for (const moved *own = t->tensors; own < t->tensors + t->count; own++)
        if (own->allocation) MUST(cudaFreeAsync(own->allocation, stream));
    MUST(cudaStreamSynchronize(stream));
    pthread_mutex_unlock(&lock);
    return status;
}

/* A bad global scale stays on the host, where alone it is refused. */
static void move_mx(trip *t, mxk_mx_job *job, bool quantises) {
    job->target = move(t, job->target, WRITTEN);
    job->scales = move(t, job->scales, quantises);
    job->global_scale_out = move_bytes(t, job->global_scale_out, MXK_F32, 1, WRITTEN);
    if (!job->global_scale || one_in(2)) return;
    const float global = mxk_load_float(MXK_F32, job->global_scale, 0);
    if (!isnormal(global) || global < 0) return;
    job->global_scale = move_bytes(t, job->global_scale, MXK_F32, 1, READ);
    job->global_on_host = false;
}

static mxk_status relay_mx(const mxk_context *context, mxk_mx_job job, bool quantises) {
    trip t;
    begin(&t);
    job.source = move(&t, job.source, READ);
    move_mx(&t, &job, quantises);
    return finish(&t, *context, quantises ? MXK_OP_MX_QUANTIZE : MXK_OP_MX_DEQUANTIZE, &job);
}

static mxk_status quantize(const mxk_context *context, const void *job) {
    return relay_mx(context, *(const mxk_mx_job *)job, true);
}

static mxk_status dequantize(const mxk_context *context, const void *job) {
    return relay_mx(context, *(const mxk_mx_job *)job, false);
}

static mxk_status norm(const mxk_context *context, const void *given) {
    mxk_norm_job job = *(const mxk_norm_job *)given;
    const mxk_tensor **inputs[] = {&job.x, &job.residual, &job.bias, &job.weight, &job.norm_bias};
    const mxk_tensor **outputs[] = {&job.out, &job.residual_out, &job.mean, &job.inv_std,
                                    &job.variance};
    trip t;
    begin(&t);
    for (size_t i = 0; i < MXK_COUNT(inputs); i++) *inputs[i] = move(&t, *inputs[i], READ);
    for (size_t i = 0; i < MXK_COUNT(outputs); i++) *outputs[i] = move(&t, *outputs[i], WRITTEN);
    mxk_mx_job mx;
    if (job.mx) {
        mx = *job.mx;
        move_mx(&t, &mx, true);
        job.mx = &mx;
    }
    return finish(&t, *context, MXK_OP_RMS_NORM, &job);
}

static mxk_status put_or_take(const mxk_context *context, const void *given) {
    mxk_index_job job = *(const mxk_index_job *)given;
    mxk_tensor *values = &job.views[MXK_VALUES];
    const mxk_tensor distinct = mxk_without_repeats(values);
    trip t;
    begin(&t);
    job.out = move(&t, job.out, WRITTEN);
    job.arr = move(&t, job.arr, READ);
    job.views[MXK_LINES].data = (job.puts || !job.arr ? job.out : job.arr)->data;
    job.views[MXK_INDICES] = *move(&t, &job.views[MXK_INDICES], READ);
    if (!job.puts || mxk_numel(&distinct) != 1 || one_in(2)) *values = *move(&t, values, READ);
    return finish(&t, *context, MXK_OP_PUT_ALONG_AXIS, &job);
}

static size_t scratch_bytes(const mxk_context *context, const void *job) {
    return find(MXK_OP_PUT_ALONG_AXIS)->scratch_bytes(context, job);
}

static mxk_status copy(const mxk_context *context, const void *given) {
    const mxk_copy_job *job = given;
    trip t;
    begin(&t);
    const mxk_copy_job own = {move(&t, job->source, READ), move(&t, job->target, WRITTEN)};
    return finish(&t, *context, MXK_OP_BROADCAST_COPY, &own);
}

/* The pool keeps its memory, since asking the driver each time would take most of the tests' time.
 */
static mxk_status open_module(const mxk_host *host) {
    void *library = dlopen(MODULE, RTLD_NOW);
    if (!library) return host->set_message("%s", dlerror()), MXK_ERROR_VALUE;
    module = dlsym(library, "mxk_this_plugin");
    cudaMemPool_t pool;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
    MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
    return module->open(host);
}

#define KERNEL(dtype, op, run, scratch) \
    {{op, MXK_DEVICE_CPU, MXK_LAYOUT_STRIDED, dtype}, run, NULL, scratch},

// clang-format off
static const mxk_kernel kernels[] = {
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_QUANTIZE, quantize, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_MX_DEQUANTIZE, dequantize, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_RMS_NORM, norm, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_LAYER_NORM, norm, NULL)
    MXK_EACH_FLOAT(KERNEL, MXK_OP_RESIDUAL_ADD, norm, NULL)
    MXK_EACH_NUMBER(KERNEL, MXK_OP_PUT_ALONG_AXIS, put_or_take, scratch_bytes)
    MXK_EACH_SIZE(KERNEL, MXK_OP_PUT_ALONG_AXIS, put_or_take, scratch_bytes)
    MXK_EACH_SIZE(KERNEL, MXK_OP_TAKE_ALONG_AXIS, put_or_take, scratch_bytes)
    MXK_EACH_SIZE(KERNEL, MXK_OP_BROADCAST_COPY, copy, NULL)
};
// clang-format on

MXK_PLUGIN("relay", kernels, open_module);
