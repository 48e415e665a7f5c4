#include "core/context.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/check.h"
#include "core/machine.h"
#include "core/parallel.h"
#include "core/status.h"
#include "core/tensor.h"

static pthread_once_t environment_read = PTHREAD_ONCE_INIT;
static struct {
    mxk_isa isa;
    int threads;
    char error[128];
} environment;

static void read_isa(const char *text) {
    for (mxk_isa isa = MXK_ISA_BEST; (int)isa < MXK_ISA_COUNT; isa++) {
        if (strcmp(text, mxk_isa_name(isa)) != 0) continue;
        environment.isa = mxk_isa_cap(environment.isa, isa);
        return;
    }
    snprintf(environment.error, sizeof environment.error,
             "MXKIT_ISA is \"%.32s\"; it must be scalar, avx2, avx512, avx512vbmi or neon", text);
}

static void read_threads(const char *text) {
    char *end;
    const long threads = strtol(text, &end, 10);
    if (*end == '\0' && threads >= 1 && threads <= INT32_MAX)
        environment.threads = (int)threads;
    else
        snprintf(environment.error, sizeof environment.error,
                 "MXKIT_NUM_THREADS is \"%.32s\"; it must be a whole number from 1", text);
}

static void read_environment(void) {
    const char *isa = getenv("MXKIT_ISA"), *threads = getenv("MXKIT_NUM_THREADS");
    environment.isa = mxk_cpu_isa();
    if (isa && *isa) read_isa(isa);
    if (threads && *threads) read_threads(threads);
}

mxk_status mxk_context_read(const mxk_context *given, mxk_context *resolved) {
    pthread_once(&environment_read, read_environment);
    if (environment.error[0]) return MXK_FAIL(MXK_ERROR_VALUE, "%s", environment.error);

    if (given) MXK_TRY(MXK_CHECK_SIZE("context", given, MXK_CONTEXT));
    *resolved = given ? *given : (mxk_context)MXK_CONTEXT;
    if (resolved->threads < 0)
        return MXK_FAIL(MXK_ERROR_VALUE, "context->threads is %d; it must be 0 or more",
                        resolved->threads);
    if ((size_t)resolved->max_isa >= MXK_ISA_COUNT)
        return MXK_FAIL(MXK_ERROR_VALUE, "context->max_isa is %d, which is no mxk_isa",
                        (int)resolved->max_isa);
    if (resolved->scratch && resolved->scratch_bytes > MXK_MAX_ELEMENTS)
        return MXK_FAIL(MXK_ERROR_VALUE, "context->scratch_bytes is %zu, which is no real size",
                        resolved->scratch_bytes);

    resolved->max_isa = mxk_isa_cap(environment.isa, resolved->max_isa);
    if (!resolved->threads) resolved->threads = environment.threads;
    if (!resolved->threads) resolved->threads = mxk_default_threads();
    if (!resolved->parallel_for)
        resolved->threads = (int)mxk_min(resolved->threads, mxk_thread_limit());
    return MXK_OK;
}

static mxk_status resolve(const mxk_context *context, mxk_context *resolved) {
    mxk_context ours;
    MXK_TRY(mxk_context_read(context, &ours));
    MXK_TRY(MXK_CHECK_SIZE("resolved", resolved, MXK_CONTEXT));
    *resolved = ours;
    return MXK_OK;
}

mxk_status mxk_context_resolve(const mxk_context *context, mxk_context *resolved) {
    return mxk_report(__func__, resolve(context, resolved));
}
