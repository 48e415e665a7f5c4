/* The plug-ins of test_plugins.c, which KIND chooses among. */
#include "core/plugin.h"
#include "jobs/broadcast.h"
#include "jobs/norm.h"

#define FIRST 1
#define SECOND 2
#define OLD 3
#define BROKEN 4
#define UNWILLING 5
#define SILENT 6

#if KIND == OLD
#undef MXK_VERSION
#define MXK_VERSION "0.1.0" /* the last release, whose jobs were laid out otherwise */
#endif

#if KIND == BROKEN
#define NORM "group_norm"
#else
#define NORM MXK_OP_RMS_NORM
#endif

static const mxk_host *host;
static const int kind = KIND;
static int times_opened;

static mxk_status open_plugin(const mxk_host *given) {
    host = given;
    if (kind == SILENT) return MXK_ERROR_DRIVER;
    if (kind != UNWILLING && times_opened++ == 0) return MXK_OK;
    host->set_message("no card was found");
    return MXK_ERROR_DEVICE;
}

/* Copies nothing, but signs the first byte, so that a test can tell who ran. */
static mxk_status sign(const mxk_context *context, const void *job) {
    (void)context;
    *(uint8_t *)((const mxk_copy_job *)job)->target->data = KIND;
    return MXK_OK;
}

static void normalise_rows(void *argument, int64_t begin, int64_t end) {
    const mxk_norm_job *job = argument;
    for (int64_t row = begin; row < end; row++) {
        const double *x = (const double *)job->x->data + row * job->width;
        double *out = (double *)job->out->data + row * job->width, squares = 0;
        for (int64_t i = 0; i < job->width; i++) squares += x[i] * x[i];
        for (int64_t i = 0; i < job->width; i++) out[i] = x[i] * x[i] / squares;
    }
}

/* Gives each element's share of the squares, which needs no libm. */
static mxk_status norm_in_f64(const mxk_context *context, const void *job) {
    const mxk_norm_job *norm = job;
    if (norm->bias) return MXK_ERROR_UNSUPPORTED; /* with no message */
    if (norm->weight) {
        host->set_message("there is no weight in %d bits", host->dtype_bits(norm->x->dtype));
        return MXK_ERROR_UNSUPPORTED;
    }
    host->parallel_for(context, norm->rows, 1, normalise_rows, (void *)norm);
    return MXK_OK;
}

static const mxk_kernel kernels[] = {
    {{MXK_OP_BROADCAST_COPY, MXK_DEVICE_CPU, MXK_LAYOUT_CONTIGUOUS, MXK_BITS8}, sign, NULL, NULL},
    {{MXK_OP_BROADCAST_COPY, MXK_DEVICE_CUSTOM, MXK_LAYOUT_STRIDED, MXK_BITS8}, sign, NULL, NULL},
    {{NORM, MXK_DEVICE_CPU, MXK_LAYOUT_CONTIGUOUS, MXK_F64}, norm_in_f64, NULL, NULL},
};

MXK_PLUGIN("signer", kernels, open_plugin);
