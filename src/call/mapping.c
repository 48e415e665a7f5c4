#include "call/mapping.h"

#include <stdio.h>

#include "call/catalog.h"
#include "core/check.h"
#include "core/status.h"
#include "core/tensor.h"

mxk_status mxk_blame(const mxk_signature *signature, const mxk_op *op, mxk_status status) {
    if (status == MXK_OK) return status;
    char names[128];
    snprintf(names, sizeof names, "%s, as %s", signature->name, op->signature.name);
    return mxk_report(strcmp(signature->name, op->signature.name) != 0 ? names : op->signature.name,
                      status);
}

mxk_status mxk_mapping_begin(mxk_mapping *mapping, const char *op, const mxk_arg *args, int count) {
    const mxk_signature *signature;
    MXK_TRY(mxk_find_signature(op, &signature));
    return mxk_report(signature->name,
                      mxk_sort_arguments(signature, args, count, &mapping->arguments));
}

mxk_status mxk_mapping_infer(mxk_mapping *mapping, int index, mxk_step *step) {
    const mxk_signature *signature = mapping->arguments.signature;
    mapping->step = step;
    mapping->index = index;
    const mxk_op *own = mxk_op_of(signature);
    MXK_TRY(
        mxk_report(signature->name, own ? mxk_map_native(mapping, own) : signature->map(mapping)));
    return mxk_blame(signature, step->launch.op, mxk_launch_infer(&step->launch));
}

void mxk_mapping_output(const mxk_mapping *mapping, int operand, mxk_tensor *view) {
    const mxk_signature *signature = mapping->arguments.signature;
    mxk_tensor theirs = *mapping->step->launch.expected[operand];
    if (signature->reshape) signature->reshape(mapping, mapping->step->slots[operand], &theirs);
    mxk_init_contiguous(view, theirs.device, theirs.dtype, theirs.rank, theirs.shape);
}

/* Checks an output against that library's shape and, if ours is another, gives it ours. */
static mxk_status reshape_output(mxk_mapping *mapping, int operand) {
    const mxk_launch *launch = &mapping->step->launch;
    const mxk_tensor *given = launch->tensors[operand], *ours = launch->expected[operand];
    const int slot = mapping->step->slots[operand];
    mxk_tensor theirs = *ours;
    mapping->arguments.signature->reshape(mapping, slot, &theirs);
    if (mxk_has_shape(&theirs, ours->rank, ours->shape)) return MXK_OK;

    MXK_TRY(mxk_check_matches(mxk_name_of(mapping, slot), given, &theirs));
    if (!mxk_is_contiguous(given))
        return MXK_FAIL(MXK_ERROR_STRIDED, "%s is strided; this output must be contiguous",
                        mxk_name_of(mapping, slot));
    mxk_tensor *view = mxk_edit(mapping, operand);
    mxk_init_contiguous(view, given->device, given->dtype, ours->rank, ours->shape);
    view->data = given->data;
    return MXK_OK;
}

mxk_status mxk_mapping_prepare(mxk_mapping *mapping, int index, mxk_step *step) {
    const mxk_signature *signature = mapping->arguments.signature;
    mxk_launch *launch = &step->launch;
    MXK_TRY(mxk_mapping_infer(mapping, index, step));
    for (int i = 0; signature->reshape && i < launch->op->operand_count; i++)
        if (launch->expected[i]) MXK_TRY(mxk_report(signature->name, reshape_output(mapping, i)));
    return mxk_blame(signature, launch->op, mxk_launch_prepare(launch));
}

mxk_tensor *mxk_edit(mxk_mapping *m, int operand) {
    mxk_tensor *view = &m->step->views[operand];
    const mxk_tensor **routed = &m->step->launch.tensors[operand];
    if (*routed != view) *view = **routed;
    *routed = view;
    return view;
}

/* False if the cast refuses it. */
static bool store_number(const mxk_arg *arg, mxk_dtype dtype, mxk_cast cast, uint8_t *element) {
    const bool is_integer = arg->type == MXK_ARG_INT;
    const double real = is_integer ? (double)arg->as.integer : arg->as.real;
    if (dtype == MXK_F64) {
        memcpy(element, &real, sizeof real);
        return true;
    }
    if (mxk_is_float(dtype)) {
        mxk_store_result(dtype, element, mxk_canonical((float)real));
        const float stored = mxk_load_float(dtype, element, 0);
        if (cast == MXK_CAST_TERM && stored == 0) return real == 0;
        return !isinf(stored) || isinf(real);
    }
    if (!is_integer && !(fabs(real) < 0x1p63)) return false;
    if (cast == MXK_CAST_TERM && real != trunc(real)) return false;
    const int64_t whole = is_integer ? arg->as.integer : (int64_t)real;
    mxk_store_integer(dtype, element, (uint64_t)whole);
    return dtype == MXK_U8 && cast == MXK_CAST_WRAPPING ? whole >= -UINT8_MAX && whole <= UINT8_MAX
                                                        : mxk_load_integer(dtype, element) == whole;
}

mxk_status mxk_route_scalar(mxk_mapping *m, int slot, int operand, const mxk_tensor *like,
                            mxk_cast cast) {
    mxk_step *step = m->step;
    mxk_route(m, slot, operand);
    if (step->launch.tensors[operand]) return MXK_OK;

    const mxk_arg *arg = m->arguments.slots[slot].arg;
    const char *dtype = mxk_dtype_name(like->dtype);
    if (!mxk_number_bytes(like->dtype))
        return MXK_FAIL(MXK_ERROR_DTYPE, "%s is a number; for %s it must be a tensor of rank 0",
                        arg->name, dtype);
    if (!store_number(arg, like->dtype, cast, step->constant))
        return MXK_FAIL(MXK_ERROR_VALUE, "%s is %.17g, which %s cannot hold", arg->name,
                        mxk_number_in(m, slot), dtype);
    mxk_init_contiguous(&step->views[operand], (mxk_device){MXK_DEVICE_CPU, 0}, like->dtype, 0,
                        NULL);
    step->views[operand].data = step->constant;
    step->launch.tensors[operand] = &step->views[operand];
    step->slots[operand] = MXK_NO_SLOT;
    return MXK_OK;
}
