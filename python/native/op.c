/* One call of an op: from Python's values to a launch, and from its outputs to arrays. */
#include "op.h"

#include "arguments.h"
#include "core/context.h"
#include "core/fpenv.h"
#include "dtypes.h"
#include "mx_tensor.h"
#include "ops/mx/params.h"

enum { MOST_QUANTISED = 3 };

/* It points into itself, so it cannot be copied. */
typedef struct op_call {
    call *c;
    const mxk_slot *slots;
    PyObject *const *values;
    mxk_launch launch;
    mxk_tensor views[MXK_MAX_OPERANDS];
    float numbers[MXK_MAX_OPERANDS];   /* for an operand that is given as one */
    PyObject *fresh[MXK_MAX_OPERANDS]; /* from `allocate`, and yet to be published; or NULL */
    mx_tensor quantised[MOST_QUANTISED];
    int quantised_count;
} op_call;

/* A bit for each other operand that the same MxTensor stands for. */
static uint32_t parts_of_output(const mxk_slot *slot) {
    if (slot->type != MXK_ARG_OUTPUT || !slot->scales_operand) return 0;
    return 1U << slot->scales_operand | 1U << mxk_global_scale_out_operand(slot);
}

bool is_part_of_output(const mxk_op *op, int slot) {
    uint32_t parts = 0;
    for (int i = 0; i < op->operand_count; i++) parts |= parts_of_output(&op->signature.slots[i]);
    return slot < op->operand_count && parts >> slot & 1;
}

static bool is_given(PyObject *value) { return value && value != Py_None; }

static bool is_new(PyObject *value) { return !is_given(value) || value == Py_Ellipsis; }

/* The library's message starts with an argument's name, which Python may spell otherwise. */
static bool check(const op_call *o, mxk_status status) {
    if (status == MXK_OK) return true;
    const char *message = mxk_last_error();
    for (int i = 0; i < o->launch.op->signature.slot_count; i++) {
        const size_t length = strlen(o->slots[i].name);
        if (strncmp(message, o->slots[i].name, length) == 0 && message[length] == ' ')
            return raise_status(status, python_name(&o->slots[i]), message + length);
    }
    return raise_status(status, "", message);
}

static mxk_mx_options *mx_options_of(op_call *o, int operand) {
    return (mxk_mx_options *)(o->launch.options + o->slots[operand].offset);
}

static bool is_in_place(const op_call *o, int output) {
    return output < o->launch.op->operand_count &&
           o->slots[output].role == MXK_OUTPUT_OR_IN_PLACE && !is_new(o->values[output]) &&
           o->values[output] == o->values[output - 1];
}

static bool read_input(op_call *o, int i) {
    const mxk_slot *slot = &o->slots[i];
    PyObject *value = o->values[i];
    if (!value || (value == Py_None && slot->flags & MXK_OPTIONAL))
        return slot->flags & MXK_OPTIONAL || o->launch.tensors[i] ||
               RAISE(TypeError, "%s is missing", slot->name);
    if (slot->scales_operand && (!(slot->flags & MXK_OR_ARRAY) || is_mx_tensor(value))) {
        mx_tensor *q = &o->quantised[o->quantised_count++];
        if (!read_mx_input(o->c, value, q)) return false;
        mxk_mx_route_input(&o->launch, i, &q->value);
        return true;
    }
    o->launch.tensors[i] = &o->views[i];
    if (slot->flags & MXK_ONE_ELEMENT)
        return read_scalar(o->c, slot->name, value, &o->numbers[i], &o->views[i]);
    return borrow(o->c, slot->name, value, is_in_place(o, i + 1) ? WRITE : READ, &o->views[i]);
}

/* One that may hold codes is read once the op has said whether it does. */
static bool read_output(op_call *o, int i) {
    const mxk_slot *slot = &o->slots[i];
    PyObject *value = o->values[i];
    if (!is_given(value) && slot->flags & MXK_OPTIONAL) return true;
    o->launch.tensors[i] = &o->views[i - is_in_place(o, i)];
    return is_new(value) || is_in_place(o, i) || slot->scales_operand ||
           borrow(o->c, slot->name, value, WRITE, &o->views[i]);
}

/* By default it is the dtype of the caller's array, and otherwise they must agree. */
static bool match_output_dtype(op_call *o, const mxk_slot *slot, const double *given) {
    int i = 0;
    while (o->slots[i].type != MXK_ARG_OUTPUT) i++;
    if (is_new(o->values[i])) return true;
    const mxk_dtype dtype = o->views[i].dtype;
    mxk_launch_set(&o->launch, slot, dtype);
    return !given || (mxk_dtype)*given == dtype ||
           RAISE(TypeError, "%s has dtype %s, but %s is %s; leave out one", o->slots[i].name,
                 dtype_name(dtype), slot->name, dtype_name((mxk_dtype)*given));
}

/* Any integer will do, modulo 2^64. */
static bool read_bits_of(op_call *o, const mxk_slot *slot, PyObject *value) {
    if (!PyIndex_Check(value))
        return RAISE(TypeError, "%s is %.80R; it must be an integer", slot->name, value);
    mxk_launch_set_bits(&o->launch, slot, PyLong_AsUnsignedLongLongMask(value));
    return !PyErr_Occurred();
}

static bool read_attribute(op_call *o, int i) {
    const mxk_slot *slot = &o->slots[i];
    PyObject *value = o->values[i];
    const bool is_dtype = slot->flags & MXK_OUTPUT_DTYPE, is_optional = slot->flags & MXK_OPTIONAL;
    if (is_dtype && !is_given(value)) return match_output_dtype(o, slot, NULL);
    if (!value) return is_optional || RAISE(TypeError, "%s is missing", python_name(slot));
    if (value == Py_None && is_optional && !mxk_has_default(slot)) return true;
    if (slot->flags & MXK_64_BITS) return read_bits_of(o, slot, value);
    double number;
    if (!read_value(python_name(slot), slot, value, &number)) return false;
    mxk_launch_set(&o->launch, slot, number);
    return !is_dtype || match_output_dtype(o, slot, &number);
}

static bool is_quantised(op_call *o, int i) {
    return o->slots[i].scales_operand && mx_options_of(o, i)->is_quantised;
}

/* An op asks whether there is a place for the global scale. */
static void offer_global_scale(op_call *o, int i) {
    const int global = mxk_global_scale_out_operand(&o->slots[i]);
    if (mxk_mx_has_global_scale(&mx_options_of(o, i)->params))
        o->launch.tensors[global] = &o->views[global];
}

static bool infer(op_call *o, const int *outputs, int count) {
    if (!check(o, mxk_launch_complete(&o->launch))) return false;
    for (int i = 0; i < count; i++)
        if (is_quantised(o, outputs[i])) offer_global_scale(o, outputs[i]);
    mxk_fpenv saved;
    mxk_fpenv_enter(&saved);
    const mxk_status status = mxk_launch_infer(&o->launch);
    mxk_fpenv_leave(&saved);
    return check(o, status);
}

static bool read_quantised_output(op_call *o, int i) {
    mx_tensor *q = &o->quantised[o->quantised_count++];
    o->launch.tensors[i] = &q->value.data;
    o->launch.tensors[o->slots[i].scales_operand] = &q->value.scales;
    return read_mx_output(o->c, o->values[i], mx_options_of(o, i), o->launch.expected[i], q);
}

static bool make_output(op_call *o, int i, bool as_bytes) {
    o->views[i] = *o->launch.expected[i];
    o->launch.tensors[i] = &o->views[i];
    return (o->fresh[i] = (as_bytes ? allocate_bytes : allocate)(o->c, &o->views[i]));
}

static bool open_quantised(op_call *o, int i) {
    const int scales = o->slots[i].scales_operand,
              global = mxk_global_scale_out_operand(&o->slots[i]);
    if (!(is_new(o->values[i]) ? make_output(o, i, true) && make_output(o, scales, true)
                               : read_quantised_output(o, i)))
        return false;
    /* The global scale is new even for the caller's tensor, whose old one others may share. */
    return !o->launch.tensors[global] || make_output(o, global, false);
}

/* Codes under a static scale are uint8 too, if they are E4M3. */
static bool open_output(op_call *o, int i) {
    if (is_quantised(o, i)) return open_quantised(o, i);
    const bool as_bytes = o->slots[i].scales_operand && o->launch.expected[i]->dtype == MXK_E4M3;
    if (is_new(o->values[i]))
        return make_output(o, i, as_bytes || o->slots[i].flags & MXK_AS_BYTES);
    if (!o->slots[i].scales_operand || is_in_place(o, i)) return true;
    if (!borrow(o->c, o->slots[i].name, o->values[i], WRITE, &o->views[i])) return false;
    if (as_bytes && o->views[i].dtype == MXK_U8) o->views[i].dtype = MXK_E4M3;
    return true;
}

/* A GPU's scratch comes from the framework, which may hold all of its memory. */
static bool run(op_call *o) {
    mxk_launch *launch = &o->launch;
    mxk_context context;
    if (!check(o, mxk_launch_prepare(launch)) ||
        !check(o, mxk_context_read(&o->c->context, &context)))
        return false;
    const size_t needed = is_on_cuda(o->c) ? mxk_launch_scratch(launch, &context) : 0;
    if (needed) {
        mxk_tensor bytes = mxk_vector(NULL, MXK_U8, (int64_t)needed);
        if (!allocate(o->c, &bytes)) return false;
        context.scratch = bytes.data;
        context.scratch_bytes = mxk_nbytes(&bytes);
    }
    mxk_fpenv saved;
    unlock_for(o->c, launch->elements < 0 ? mxk_numel(launch->tensors[0]) : launch->elements);
    mxk_fpenv_enter(&saved);
    const mxk_status status = mxk_launch_run(launch, &context, launch->tensors);
    mxk_fpenv_leave(&saved);
    relock(o->c);
    return check(o, status) && report_outputs(o->c);
}

static PyObject *close_quantised(op_call *o, int i) {
    const int scales = o->slots[i].scales_operand;
    PyObject *global = o->fresh[mxk_global_scale_out_operand(&o->slots[i])];
    if (!(global = global ? publish(o->c, global) : Py_None)) return NULL;
    if (!o->fresh[i]) return set_global_scale(o->values[i], global) ? o->values[i] : NULL;
    PyObject *data = publish(o->c, o->fresh[i]);
    PyObject *blocks = data ? publish(o->c, o->fresh[scales]) : NULL;
    if (!blocks) return NULL;
    return new_mx_tensor(o->c, data, blocks, global, mx_options_of(o, i), &o->views[i]);
}

static PyObject *close_output(op_call *o, int i) {
    if (!o->launch.tensors[i]) return Py_None;
    if (is_quantised(o, i)) return close_quantised(o, i);
    return o->fresh[i] ? publish(o->c, o->fresh[i]) : o->values[i];
}

static PyObject *close_outputs(op_call *o, const int *outputs, int count) {
    if (count == 1) return close_output(o, *outputs);
    PyObject *results = hold(o->c, PyTuple_New(count));
    for (int i = 0; results && i < count; i++) {
        PyObject *result = close_output(o, outputs[i]);
        if (!result || PyTuple_SetItem(results, i, new_reference(result)) < 0) return NULL;
    }
    return results;
}

PyObject *run_op(call *c, const mxk_op *op, PyObject *const *values) {
    op_call o; /* too large to clear */
    o.c = c, o.slots = op->signature.slots, o.values = values, o.quantised_count = 0;
    memset(o.fresh, 0, sizeof o.fresh);
    mxk_launch_start(&o.launch, op);
    int outputs[MXK_MAX_OPERANDS], count = 0, i = 0;
    for (uint32_t parts = 0; i < op->operand_count; i++) {
        const bool is_output = o.slots[i].type == MXK_ARG_OUTPUT;
        if (parts >> i & 1) continue;
        if (!(is_output ? read_output : read_input)(&o, i)) return NULL;
        if (is_output) outputs[count++] = i;
        parts |= parts_of_output(&o.slots[i]);
    }
    for (; i < op->signature.slot_count; i++)
        if (!read_attribute(&o, i)) return NULL;
    if (!infer(&o, outputs, count)) return NULL;
    for (i = 0; i < count; i++)
        if (o.launch.tensors[outputs[i]] && !open_output(&o, outputs[i])) return NULL;
    return run(&o) ? close_outputs(&o, outputs, count) : NULL;
}
