/* Where and how a call runs. No setting here changes a result.
 *
 * Two environment variables are read once, by the first call that needs them:
 *   MXKIT_ISA          scalar, avx2, avx512, avx512vbmi or neon: caps the tier of every call
 *   MXKIT_NUM_THREADS  the default thread count
 * A value that makes no sense fails each call with MXK_ERROR_VALUE. */
#ifndef MXKIT_CONTEXT_H
#define MXKIT_CONTEXT_H

#include <stddef.h>
#include <stdint.h>

#include <mxkit/export.h>
#include <mxkit/status.h>

/* Tiers of CPU kernels. A cap that names another architecture's tier leaves only scalar. */
typedef enum mxk_isa {
    MXK_ISA_BEST = 0,
    MXK_ISA_SCALAR = 1,
    MXK_ISA_AVX2 = 2,        /* with FMA and F16C */
    MXK_ISA_AVX512 = 3,      /* F, BW, DQ and VL */
    MXK_ISA_AVX512_VBMI = 4, /* those and VBMI */
    MXK_ISA_NEON = 5,
} mxk_isa;

/* A host's own scheduler. It must call task(argument, i) once for each i in [0, count), in any
 * order and on any threads, and return when all of them have. Tasks never wait for each other. */
typedef void mxk_task_fn(void *argument, int index);
typedef void mxk_parallel_for_fn(void *pool, int count, mxk_task_fn *task, void *argument);

/* Start from MXK_CONTEXT. Wherever a context is taken, NULL means the same as that. Calls only
 * read a context, so threads may share one that has no scratch. */
typedef struct mxk_context {
    size_t size;
    /* The most threads, or host tasks, that a call may use; small calls use fewer.
     * 0: MXKIT_NUM_THREADS, else OpenMP's default. */
    int32_t threads;
    mxk_isa max_isa;
    mxk_parallel_for_fn *parallel_for; /* NULL: OpenMP, if the library was built with it */
    void *pool;                        /* passed to parallel_for */
    void *stream;                      /* a cudaStream_t; the CPU kernels ignore it */
    /* Working memory on the tensors' device, at any alignment, for the ops that have a _scratch
     * function. With it no call allocates, and one that needs more fails. NULL: the heap. */
    void *scratch;
    size_t scratch_bytes;
} mxk_context;

#define MXK_CONTEXT \
    { sizeof(mxk_context), 0, MXK_ISA_BEST, NULL, NULL, NULL, NULL, 0 }

/* Copies `context` to `resolved`, with the thread count and the tier that calls will really use
 * on this machine. `resolved` must have been initialised, and may be `context` itself. */
MXK_API mxk_status mxk_context_resolve(const mxk_context *context, mxk_context *resolved);

/* The best tier that this CPU and this build support, whatever the caps. */
MXK_API mxk_isa mxk_cpu_isa(void);

/* The name that MXKIT_ISA takes; "unknown" for a number that has none. */
MXK_API const char *mxk_isa_name(mxk_isa isa);

#endif
