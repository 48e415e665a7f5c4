/* A plug-in that takes over the CPU's jobs: it moves their tensors to the device, runs the CUDA
 * module's kernel there, and brings the results back. So the kernel tests run on the module as they
 * stand, real or emulated. Each call that does not wait goes through a CUDA graph, as it promises
 * it can. One in the tests' reference_context stays on the CPU. */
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
#include "jobs/norm_grad.h"
#include "jobs/swiglu.h"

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
    const mxk_context *context;
    const char *op;
    bool is_direct; /* it is not to go through a graph */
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

static void move_each(trip *t, const mxk_tensor **const *fields, size_t count, bool is_written) {
    for (size_t i = 0; i < count; i++) *fields[i] = move(t, *fields[i], is_written);
}

#define MOVE(t, is_written, ...)                            \
    move_each(t, (const mxk_tensor **const[]){__VA_ARGS__}, \
              sizeof((const mxk_tensor **const[]){__VA_ARGS__}) / sizeof(void *), is_written)

/* Each back end has one driver for all of an op's dtypes. */
static const mxk_kernel *find(const mxk_kernel_list *list, const char *op) {
    const mxk_kernel *kernel = list->kernels;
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
static mxk_status finish(trip *t, const void *job) {
    const mxk_kernel *kernel = find(&module->kernels, t->op);
    mxk_context context = *t->context;
    context.stream = stream;
    /* A graph would own an allocation, and the emulator does not follow that. */
    if (!context.scratch && kernel->scratch_bytes)
        t->is_direct |= kernel->scratch_bytes(&context, job) > 0;
    context.scratch = move_bytes(t, context.scratch, MXK_U8, context.scratch_bytes, READ);
    const mxk_status status =
        t->is_direct ? kernel->run(&context, job) : run_as_graph(kernel, &context, job);
    for (const moved *own = t->tensors; own < t->tensors + t->count; own++)
        if (own->is_written && own->bytes)
            MUST(cudaMemcpyAsync(own->host, own->device, own->bytes, cudaMemcpyDeviceToHost,
                                 stream));
    for (const moved *own = t->tensors; own < t->tensors + t->count; own++)
        if (own->allocation) MUST(cudaFreeAsync(own->allocation, stream));
    MUST(cudaStreamSynchronize(stream));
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

static mxk_status quantize(trip *t, const void *given) {
    mxk_mx_job job = *(const mxk_mx_job *)given;
    MOVE(t, READ, &job.source);
    move_mx(t, &job, strcmp(t->op, MXK_OP_MX_QUANTIZE) == 0);
    return finish(t, &job);
}

static mxk_status fake_quantize(trip *t, const void *given) {
    mxk_fake_quantize_job job = *(const mxk_fake_quantize_job *)given;
    MOVE(t, READ, &job.quantize.source);
    move_mx(t, &job.quantize, true);
    return finish(t, &job);
}

static void move_dual(trip *t, mxk_dual_job *job) {
    if (job->along.source) move_mx(t, &job->along, true);
    if (job->down.source) move_mx(t, &job->down, true);
    MOVE(t, READ, &job->groups);
    t->is_direct = job->groups;
}

static mxk_status dual(trip *t, const void *given) {
    mxk_dual_job job = *(const mxk_dual_job *)given;
    MOVE(t, READ, &job.along.source, &job.down.source);
    move_dual(t, &job);
    return finish(t, &job);
}

static mxk_status norm(trip *t, const void *given) {
    mxk_norm_job job = *(const mxk_norm_job *)given;
    MOVE(t, READ, &job.x, &job.residual, &job.bias, &job.weight, &job.norm_bias);
    MOVE(t, WRITTEN, &job.out, &job.residual_out, &job.mean, &job.inv_std, &job.variance);
    mxk_mx_job mx;
    if (job.mx) {
        mx = *job.mx;
        move_mx(t, &mx, true);
        job.mx = &mx;
    }
    return finish(t, &job);
}

static mxk_status norm_grad(trip *t, const void *given) {
    mxk_norm_grad_job job = *(const mxk_norm_grad_job *)given;
    mxk_norm_grad_params *p = &job.params;
    MOVE(t, READ, &job.h, &job.out_grad, &p->weight, &p->mean, &p->inv_std, &p->residual_out_grad);
    MOVE(t, WRITTEN, &job.x_grad, &p->residual_grad, &p->bias_grad, &p->weight_grad,
         &p->norm_bias_grad);
    return finish(t, &job);
}

static mxk_status swiglu(trip *t, const void *given) {
    mxk_swiglu_job job = *(const mxk_swiglu_job *)given;
    MOVE(t, READ, &job.x, &job.up);
    MOVE(t, WRITTEN, &job.out);
    move_dual(t, &job.mx);
    t->is_direct |= t->keeps_offsets; /* codes that are not aligned take scratch from the pool */
    return finish(t, &job);
}

static mxk_status swiglu_grad(trip *t, const void *given) {
    mxk_swiglu_grad_job job = *(const mxk_swiglu_grad_job *)given;
    MOVE(t, READ, &job.x, &job.up, &job.out_grad);
    MOVE(t, WRITTEN, &job.x_grad, &job.up_grad);
    return finish(t, &job);
}

/* A put's one value may stay on the host. */
static void move_updates(trip *t, mxk_index_job *job, bool has_values) {
    mxk_tensor *values = &job->views[MXK_VALUES];
    job->views[MXK_INDICES] = *move(t, &job->views[MXK_INDICES], READ);
    t->is_direct = true;
    if (!has_values) return;
    const mxk_tensor distinct = mxk_without_repeats(values);
    if (!job->puts || mxk_numel(&distinct) != 1 || one_in(2)) *values = *move(t, values, READ);
}

static mxk_status put_or_take(trip *t, const void *given) {
    mxk_index_job job = *(const mxk_index_job *)given;
    MOVE(t, WRITTEN, &job.out);
    MOVE(t, READ, &job.arr);
    job.views[MXK_LINES].data = (job.puts || !job.arr ? job.out : job.arr)->data;
    move_updates(t, &job, true);
    return finish(t, &job);
}

static mxk_status index_grad(trip *t, const void *given) {
    mxk_index_grad_job job = *(const mxk_index_grad_job *)given;
    MOVE(t, READ, &job.arr, &job.out_grad);
    MOVE(t, WRITTEN, &job.arr_grad, &job.values_grad);
    move_updates(t, &job.forward, job.forward.puts);
    return finish(t, &job);
}

static mxk_status copy(trip *t, const void *given) {
    const mxk_copy_job *job = given;
    return finish(t, &(mxk_copy_job){move(t, job->source, READ), move(t, job->target, WRITTEN)});
}

static mxk_status sum(trip *t, const void *given) {
    const mxk_sum_job *job = given;
    return finish(t, &(mxk_sum_job){move(t, job->source, READ), move(t, job->target, WRITTEN)});
}

/* The stream of a reference_context is the list of the CPU's kernels. */
static const mxk_kernel *kernel_for(const mxk_context *context, const char *op) {
    return find(context->stream ? context->stream : &module->kernels, op);
}

static mxk_status relay(const mxk_context *context, const void *job, const char *op,
                        mxk_status visit(trip *, const void *)) {
    if (context->stream) return kernel_for(context, op)->run(context, job);
    pthread_mutex_lock(&lock);
    trip t = {.context = context, .op = op, .keeps_offsets = one_in(4)};
    const mxk_status status = visit(&t, job);
    pthread_mutex_unlock(&lock);
    return status;
}

// clang-format off
#define EACH_OP(X)                                                     \
    X(MXK_EACH_FLOAT, MXK_OP_MX_QUANTIZE, quantize)                    \
    X(MXK_EACH_FLOAT, MXK_OP_MX_DEQUANTIZE, quantize)                  \
    X(MXK_EACH_FLOAT, MXK_OP_MX_FAKE_QUANTIZE, fake_quantize)          \
    X(MXK_EACH_FLOAT, MXK_OP_MX_QUANTIZE_DUAL, dual)                   \
    X(MXK_EACH_FLOAT, MXK_OP_MX_QUANTIZE_GROUPS, dual)                 \
    X(MXK_EACH_FLOAT, MXK_OP_RMS_NORM, norm)                           \
    X(MXK_EACH_FLOAT, MXK_OP_LAYER_NORM, norm)                         \
    X(MXK_EACH_FLOAT, MXK_OP_RESIDUAL_ADD, norm)                       \
    X(MXK_EACH_FLOAT, MXK_OP_RMS_NORM_GRAD, norm_grad)                 \
    X(MXK_EACH_FLOAT, MXK_OP_LAYER_NORM_GRAD, norm_grad)               \
    X(MXK_EACH_FLOAT, MXK_OP_SWIGLU, swiglu)                           \
    X(MXK_EACH_FLOAT, MXK_OP_SWIGLU_GRAD, swiglu_grad)                 \
    X(EACH_NUMBER_AND_SIZE, MXK_OP_PUT_ALONG_AXIS, put_or_take)        \
    X(MXK_EACH_SIZE, MXK_OP_TAKE_ALONG_AXIS, put_or_take)              \
    X(MXK_EACH_REAL, MXK_OP_PUT_ALONG_AXIS_GRAD, index_grad)           \
    X(MXK_EACH_REAL, MXK_OP_TAKE_ALONG_AXIS_GRAD, index_grad)          \
    X(MXK_EACH_SIZE, MXK_OP_BROADCAST_COPY, copy)                      \
    X(MXK_EACH_REAL, MXK_OP_BROADCAST_GRAD, sum)
// clang-format on
#define EACH_NUMBER_AND_SIZE(...) MXK_EACH_NUMBER(__VA_ARGS__) MXK_EACH_SIZE(__VA_ARGS__)

/* A kernel is not told its op, so each has functions of its own. */
#define DEFINE(dtypes, op, visit)                                               \
    static mxk_status run_##op(const mxk_context *context, const void *job) {   \
        return relay(context, job, op, visit);                                  \
    }                                                                           \
    static size_t scratch_##op(const mxk_context *context, const void *job) {   \
        const mxk_kernel *kernel = kernel_for(context, op);                     \
        return kernel->scratch_bytes ? kernel->scratch_bytes(context, job) : 0; \
    }
EACH_OP(DEFINE)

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
#define KERNELS(dtypes, op, visit) dtypes(KERNEL, op, run_##op, scratch_##op)

static const mxk_kernel kernels[] = {EACH_OP(KERNELS)};

MXK_PLUGIN("relay", kernels, open_module);
