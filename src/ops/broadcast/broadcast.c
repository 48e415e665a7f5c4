/* mxk_broadcast_tensors and mxk_broadcast_copy. */
#include "ops/broadcast/broadcast.h"

#include <mxkit/broadcast.h>

#include <inttypes.h>
#include <stdio.h>

#include "core/broadcast.h"
#include "core/check.h"
#include "core/tensor.h"
#include "ops/entry.h"

static mxk_status check_movable(const char *name, const mxk_tensor *tensor) {
    MXK_TRY(mxk_check_view(name, tensor));
    return mxk_check_whole_bytes(name, tensor->dtype);
}

/* Spelling the name takes longer than the check, so only a tensor that fails gets one. */
static mxk_status check_member(const char *list, const mxk_tensor *tensors, int i) {
    if (check_movable("", &tensors[i]) == MXK_OK) return MXK_OK;
    char name[32];
    snprintf(name, sizeof name, "%s[%d]", list, i);
    return check_movable(name, &tensors[i]);
}

static mxk_status refuse_clash(const char *list, const mxk_tensor *tensors, int later,
                               int dimension) {
    int earlier = 0;
    while (mxk_size_from_end(&tensors[earlier], dimension) == 1) earlier++;
    return MXK_FAIL(MXK_ERROR_SHAPE,
                    "%s[%d] has shape %s and %s[%d] has shape %s; in dimension %d, "
                    "sizes %" PRId64 " and %" PRId64 " must be equal, or one of them 1",
                    list, earlier, mxk_format_shape(&tensors[earlier]).text, list, later,
                    mxk_format_shape(&tensors[later]).text, dimension,
                    mxk_size_from_end(&tensors[earlier], dimension),
                    mxk_size_from_end(&tensors[later], dimension));
}

mxk_status mxk_common_shape(const char *name, const mxk_tensor *tensors, int count,
                            mxk_tensor *common) {
    *common = (mxk_tensor){.dtype = MXK_U8};
    for (int i = 0; i < count; i++) {
        MXK_TRY(check_member(name, tensors, i));
        const int clash = mxk_broadcast_shape(common, &tensors[i]);
        if (clash) return refuse_clash(name, tensors, i, clash);
    }
    return mxk_check_view("the result", common);
}

static mxk_status broadcast(const mxk_tensor *tensors, int count, bool dense, mxk_tensor *results) {
    if (count < 0) return MXK_FAIL(MXK_ERROR_VALUE, "count is %d; it must be 0 or more", count);
    if (count == 0) return MXK_OK;
    MXK_TRY(mxk_check_not_null("tensors", tensors));
    MXK_TRY(mxk_check_not_null(dense ? "outs" : "views", results));
    mxk_tensor common;
    MXK_TRY(mxk_common_shape("tensors", tensors, count, &common));
    for (int i = 0; i < count; i++) {
        const mxk_tensor *tensor = &tensors[i];
        if (dense)
            mxk_init_contiguous(&results[i], tensor->device, tensor->dtype, common.rank,
                                common.shape);
        else
            mxk_expand(tensor, &common, &results[i]);
    }
    return MXK_OK;
}

static mxk_status infer_copy(mxk_launch *launch) {
    const mxk_tensor *x = launch->tensors[MXK_COPY_X];
    mxk_expect(launch, MXK_COPY_OUT, x->dtype, x, x->rank);
    launch->key_dtype = mxk_dtype_as_bits(x->dtype);
    return MXK_OK;
}

static void bind_copy(void *job, mxk_tensors tensors) {
    *(mxk_copy_job *)job = (mxk_copy_job){tensors[MXK_COPY_X], tensors[MXK_COPY_OUT]};
}

static const mxk_slot slots[] = {
    {"x", MXK_IN(MXK_WHOLE_BYTE_DTYPES)},
    {"out", MXK_OUT(MXK_WHOLE_BYTE_DTYPES)},
};

static const char no_options;

const mxk_op mxk_op_broadcast_copy = {
    MXK_OP(MXK_OP_BROADCAST_COPY, slots, MXK_COUNT(slots), no_options, mxk_copy_job),
    .infer = infer_copy,
    .bind = bind_copy,
};

static mxk_status copy(const mxk_context *context, const mxk_tensor *x, const mxk_tensor *out) {
    mxk_tensor source;
    mxk_launch launch;
    MXK_TRY(check_movable("x", x));
    MXK_TRY(mxk_check_view("out", out));
    MXK_TRY(mxk_check_expands("x", x, "out", out));
    mxk_expand(x, out, &source);
    mxk_launch_start(&launch, &mxk_op_broadcast_copy);
    launch.tensors[MXK_COPY_X] = &source;
    launch.tensors[MXK_COPY_OUT] = out;
    return mxk_launch_now(&launch, context);
}

mxk_status mxk_broadcast_tensors(const mxk_tensor *tensors, int count, mxk_tensor *views) {
    return mxk_report(__func__, broadcast(tensors, count, false, views));
}

mxk_status mxk_broadcast_copy_infer(const mxk_tensor *tensors, int count, mxk_tensor *outs) {
    return mxk_report(__func__, broadcast(tensors, count, true, outs));
}

mxk_status mxk_broadcast_copy(const mxk_context *context, const mxk_tensor *x,
                              const mxk_tensor *out) {
    MXK_ENTRY(copy(context, x, out));
}
