#include "mx_tensor.h"

#include "arguments.h"
#include "dtypes.h"
#include "result.h"

/* The first four are in the order of read_mx_format. */
enum { FORMAT, AXIS, BLOCK_SIZE, SCALE_LAYOUT, DATA, SCALES, SHAPE, GLOBAL_SCALE, FIELDS };
static PyObject *field_names[FIELDS];

/* The names after the first FORMATS are aliases of the first ones, in order. */
static const char *const formats[] = {"e4m3", "e2m1", "nvfp4", "e5m2",  "e1m2", "e2m3",
                                      "e3m2", "int8", "mxfp8", "mxfp4", NULL};
static const mxk_mx_params format_defaults[] = {MXK_MX_PARAMS(MXK_E4M3), MXK_MX_PARAMS(MXK_E2M1),
                                                MXK_NVFP4_PARAMS,        MXK_MX_PARAMS(MXK_E5M2),
                                                MXK_MX_PARAMS(MXK_E1M2), MXK_MX_PARAMS(MXK_E2M3),
                                                MXK_MX_PARAMS(MXK_E3M2), MXK_MX_PARAMS(MXK_I8)};
enum { FORMATS = COUNT(format_defaults) };
static PyObject *format_names[FORMATS];

bool init_mx_tensors(void) {
    static const char *const names[FIELDS] = {"format", "axis",   "block_size", "scale_layout",
                                              "data",   "scales", "shape",      "global_scale"};
    for (int i = 0; i < FIELDS; i++)
        if (!(field_names[i] = PyUnicode_InternFromString(names[i]))) return false;
    for (int i = 0; i < FORMATS; i++)
        if (!(format_names[i] = PyUnicode_InternFromString(formats[i]))) return false;
    return true;
}

static bool is_number(PyObject *value) { return PyFloat_Check(value) || PyLong_Check(value); }

static bool is_nvfp4(const mxk_mx_params *params) {
    return params->scale_rule == MXK_SCALE_NVFP4 || params->scale_rule == MXK_SCALE_NVFP4_MSE;
}

static bool format_takes_global_scale(const mxk_mx_params *params, PyObject *global_scale) {
    return global_scale == Py_None || is_nvfp4(params) ||
           RAISE(ValueError, "global_scale is given, but only nvfp4 has one");
}

/* In upper case too. */
static bool read_format_name(PyObject *name, int *index) {
    for (*index = 0; PyUnicode_Check(name) && formats[*index]; ++*index)
        if (PyUnicode_CompareWithASCIIString(name, formats[*index]) == 0) return true;
    PyObject *lower =
        PyUnicode_Check(name) ? PyObject_CallMethod(name, "lower", NULL) : new_reference(name);
    const bool found = lower && read_choice("format", lower, formats, index);
    Py_DecRef(lower);
    return found;
}

static bool read_mx_format(PyObject *const *args, mxk_mx_params *params, PyObject **name) {
    static const char *const layouts[] = {"plain", "paired", "swizzled", NULL};
    int format, layout;
    if (!read_format_name(args[FORMAT], &format) ||
        !read_choice("scale_layout", args[SCALE_LAYOUT], layouts, &layout))
        return false;
    *params = format_defaults[format % FORMATS];
    *name = format_names[format % FORMATS];
    params->scale_layout = (mxk_scale_layout)layout;
    return read_int("axis", args[AXIS], &params->axis) &&
           (args[BLOCK_SIZE] == Py_None ||
            read_int("block_size", args[BLOCK_SIZE], &params->block_size));
}

static bool read_rules(PyObject *scale_rule, PyObject *rounding, mxk_mx_params *params) {
    static const char *const rules[] = {"floor", "ceil", "even", "rceil", "compressed_tensors",
                                        "mse",   NULL};
    static const char *const roundings[] = {"rint", "round", "floor", NULL};
    int rule, mode;
    if (!read_choice("scale_rule", scale_rule, rules, &rule) ||
        !read_choice("rounding", rounding, roundings, &mode))
        return false;
    params->rounding = (mxk_rounding)mode;
    if (strcmp(rules[rule], "mse") == 0)
        params->scale_rule = is_nvfp4(params) ? MXK_SCALE_NVFP4_MSE : MXK_SCALE_MSE;
    else if (!is_nvfp4(params))
        params->scale_rule = (mxk_scale_rule)rule;
    else if (rule != MXK_SCALE_FLOOR)
        return RAISE(
            ValueError,
            "scale_rule is %R, but nvfp4 has a rule of its own; leave it out, or pass 'mse'",
            scale_rule);
    return true;
}

/* A number, which is kept in `number`, or an array. */
static bool read_global_scale(call *c, PyObject *value, float *number, mxk_tensor *view) {
    if (!is_number(value)) return borrow(c, "global_scale", value, READ, view);
    *number = (float)PyFloat_AsDouble(value);
    *view = mxk_vector(number, MXK_F32, 1);
    return !PyErr_Occurred();
}

/* Sees uint8 as `dtype`. An array may also have that dtype already. */
static bool retype_bytes(const char *name, mxk_dtype dtype, mxk_tensor *view) {
    if (view->dtype == dtype) return true;
    if (view->dtype != MXK_U8)
        return RAISE(TypeError, "%s has dtype %s; it must be uint8, or %s as the format says", name,
                     dtype_name(view->dtype), mxk_dtype_name(dtype));
    if (mxk_dtype_bits(dtype) == 4) return unpack_nibbles(name, dtype, view);
    view->dtype = dtype;
    return true;
}

/* Gives a view the expected shape, if it has that or, where `may_reshape`, as many dense elements.
 * Equal counts prove nothing for other shapes: transposed scales would pass. */
static bool fit_shape(call *c, const char *name, const mxk_tensor *expected, bool may_reshape,
                      mxk_tensor *view) {
    if (view->rank == expected->rank &&
        memcmp(view->shape, expected->shape, (size_t)view->rank * sizeof(int64_t)) == 0)
        return true;
    if (may_reshape && mxk_numel(view) == mxk_numel(expected) && mxk_is_contiguous(view)) {
        const mxk_device device = view->device;
        *view = mxk_contiguous(view->data, view->dtype, expected->rank, expected->shape);
        view->device = device;
        return true;
    }
    PyObject *got = hold(c, shape_tuple(view)), *wanted = hold(c, shape_tuple(expected));
    return got && wanted &&
           RAISE(ValueError, "%s has shape %R%s; it must have shape %R", name, got,
                 mxk_dtype_bits(view->dtype) == 4 ? ", counting two values a byte" : "", wanted);
}

/* Reads every field, and borrows the data and the scales. */
static bool read_fields(call *c, PyObject *object, bool writable, PyObject *fields[FIELDS],
                        mx_tensor *q) {
    const char *data = writable ? "out.data" : "data", *scales = writable ? "out.scales" : "scales";
    const access_mode mode = writable ? WRITE : READ;
    for (int i = 0; i < FIELDS; i++)
        if (!(fields[i] = hold(c, PyObject_GetAttr(object, field_names[i])))) return false;
    if (!read_mx_format(fields, &q->params, &q->format) ||
        !borrow(c, data, fields[DATA], mode, &q->data) ||
        !retype_bytes(data, q->params.element, &q->data) ||
        !borrow(c, scales, fields[SCALES], mode, &q->scales))
        return false;
    if (!format_takes_global_scale(&q->params, fields[GLOBAL_SCALE])) return false;

    mxk_tensor values = q->data, codes, blocks;
    values.dtype = MXK_F32;
    if (fields[SHAPE] != Py_None && !read_shape("shape", fields[SHAPE], MXK_F32, &values))
        return false;
    const bool any_shape =
        q->params.scale_layout == MXK_SCALE_LAYOUT_SWIZZLED; /* torchao's are 2-D */
    if (q->params.axis < -values.rank || q->params.axis >= values.rank)
        return RAISE(ValueError, "axis is %d, but %s has rank %d", q->params.axis, data,
                     values.rank);
    return succeeded(mxk_mx_quantize_infer(&values, &q->params, &codes, &blocks)) &&
           fit_shape(c, data, &codes, q->data.rank == 1, &q->data) &&
           retype_bytes(scales, blocks.dtype, &q->scales) &&
           fit_shape(c, scales, &blocks, any_shape || q->scales.rank == 1, &q->scales);
}

bool read_mx_input(call *c, PyObject *object, mx_tensor *q) {
    PyObject *fields[FIELDS];
    if (!read_fields(c, object, false, fields, q)) return false;
    if (!is_nvfp4(&q->params)) return true;
    if (fields[GLOBAL_SCALE] == Py_None)
        return RAISE(ValueError,
                     "global_scale is missing; nvfp4 needs one, so pass 1 if there is none");
    q->params.global_scale = &q->global;
    return read_global_scale(c, fields[GLOBAL_SCALE], &q->global_number, &q->global);
}

static bool same_format(const mxk_mx_params *a, const mxk_mx_params *b, int rank) {
    return a->element == b->element && is_nvfp4(a) == is_nvfp4(b) &&
           a->block_size == b->block_size && a->scale_layout == b->scale_layout &&
           (a->axis - (int64_t)b->axis) % rank == 0;
}

static bool find_place(call *c, PyObject *out, const mxk_tensor *x, const mxk_mx_params *params,
                       mx_tensor *q) {
    PyObject *fields[FIELDS];
    q->object = q->fresh_global = NULL;
    if (out == Py_None) {
        if (!succeeded(mxk_mx_quantize_infer(x, params, &q->data, &q->scales)) ||
            !(q->fresh_data = allocate_bytes(c, &q->data)) ||
            !(q->fresh_scales = allocate_bytes(c, &q->scales)))
            return false;
    } else {
        if (!read_fields(c, out, true, fields, q) || !fit_shape(c, "out", x, false, &q->data))
            return false;
        if (!same_format(&q->params, params, x->rank))
            return RAISE(ValueError,
                         "out is %R; pass the same format, axis, block_size and scale_layout", out);
        q->object = out;
    }
    q->params = *params;
    if (!is_nvfp4(params)) return true;
    /* Fresh even for `out`, whose old one other tensors may share. */
    q->global = mxk_contiguous(NULL, MXK_F32, 0, NULL);
    return (q->fresh_global = allocate(c, &q->global));
}

bool open_mx_output(call *c, PyObject *out, const mxk_tensor *x, PyObject *const *options,
                    mx_tensor *q) {
    PyObject *scale_rule = options[4], *rounding = options[5], *global = options[6];
    mxk_mx_params params;
    if (!read_mx_format(options, &params, &q->format) ||
        !read_rules(scale_rule, rounding, &params) ||
        (global != Py_None && !read_global_scale(c, global, &q->global_number, &q->given_global)) ||
        !find_place(c, out, x, &params, q) || !format_takes_global_scale(&params, global))
        return false;
    if (!is_nvfp4(&params)) return true;
    if (global != Py_None) q->params.global_scale = &q->given_global;
    q->params.global_scale_out = &q->global;
    return true;
}

PyObject *close_mx_output(call *c, const mx_tensor *q) {
    PyObject *global = q->fresh_global ? publish(c, q->fresh_global) : Py_None;
    if (!global) return NULL;
    if (q->object) {
        if (q->fresh_global && PyObject_SetAttr(q->object, field_names[GLOBAL_SCALE], global) < 0)
            return NULL;
        return q->object;
    }
    PyObject *data = publish(c, q->fresh_data), *scales = data ? publish(c, q->fresh_scales) : NULL;
    if (!scales) return NULL;
    return hold(c, Py_BuildValue("OOOONi", data, scales, global, q->format, shape_tuple(&q->data),
                                 q->params.block_size));
}
