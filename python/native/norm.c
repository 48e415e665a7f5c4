/* Both norms. _native.pyi names the arguments. */
#include "arguments.h"

#include <math.h>

#include "mx_tensor.h"
#include "operators.h"

enum {
    CENTRES,
    X,
    WEIGHT,
    NORM_BIAS,
    BIAS,
    RESIDUAL,
    EPS,
    BEGIN_AXIS,
    RESIDUAL_ALPHA,
    WEIGHT_OFFSET,
    ROUND_BEFORE_WEIGHT,
    QUANT,
    STATS,
    OUT,
    RESIDUAL_OUT,
    ARGUMENTS
};

/* The caller's array, or fresh memory that is yet to be published, or neither. */
typedef struct output {
    mxk_tensor view;
    PyObject *given, *fresh;
} output;

/* It points into itself, so it cannot be copied. */
typedef struct norm_call {
    bool centres;
    mxk_norm_params params;
    mxk_static_quant_params static_quant;
    mx_tensor q;
    mxk_tensor x, weight, norm_bias, bias, residual;
    output out, residual_out, mean, inv_std;
} norm_call;

static bool borrow_optional(call *c, const char *name, PyObject *array, mxk_tensor *view,
                            const mxk_tensor **field) {
    if (array == Py_None) return true;
    *field = view;
    return borrow(c, name, array, READ, view);
}

/* The library would refuse it under another name. */
static bool read_eps(PyObject *value, float *eps) {
    return read_float("eps", value, eps) &&
           ((*eps >= 0 && isfinite(*eps)) ||
            RAISE(ValueError, "eps is %.80R; it must be finite, and 0 or more", value));
}

static bool read_inputs(call *c, PyObject *const *args, norm_call *n) {
    mxk_norm_params *params = &n->params;
    n->centres = args[CENTRES] == Py_True;
    *params = (mxk_norm_params)MXK_NORM_PARAMS(0);
    return borrow(c, "x", args[X], READ, &n->x) &&
           borrow_optional(c, "residual", args[RESIDUAL], &n->residual, &params->residual) &&
           borrow_optional(c, "weight", args[WEIGHT], &n->weight, &params->weight) &&
           borrow_optional(c, "norm_bias", args[NORM_BIAS], &n->norm_bias, &params->norm_bias) &&
           borrow_optional(c, "bias", args[BIAS], &n->bias, &params->bias) &&
           read_eps(args[EPS], &params->epsilon) &&
           read_int("begin_axis", args[BEGIN_AXIS], &params->begin_axis) &&
           read_float("residual_alpha", args[RESIDUAL_ALPHA], &params->residual_alpha) &&
           read_float("weight_offset", args[WEIGHT_OFFSET], &params->weight_offset) &&
           read_flag(args[ROUND_BEFORE_WEIGHT], &params->round_before_weight);
}

enum { STATIC_DTYPE, STATIC_SCALE, STATIC_ROUNDING, STATIC_MIN, STATIC_MAX, STATIC_OPTIONS };

static bool read_static(PyObject *const *options, mxk_static_quant_params *quant) {
    static const char *const dtypes[] = {"int8", "e4m3", "float8_e4m3fn", NULL};
    static const mxk_static_quant_params defaults[] = {MXK_STATIC_I8_PARAMS(1),
                                                       MXK_STATIC_E4M3_PARAMS(1)};
    static const char *const roundings[] = {"rint", "round", NULL};
    int dtype, rounding;
    if (!read_choice("dtype", options[STATIC_DTYPE], dtypes, &dtype) ||
        !read_choice("rounding", options[STATIC_ROUNDING], roundings, &rounding))
        return false;
    *quant = defaults[dtype > 0];
    quant->rounding = (mxk_rounding)rounding;
    return read_float("scale", options[STATIC_SCALE], &quant->scale) &&
           (options[STATIC_MIN] == Py_None ||
            read_float("min", options[STATIC_MIN], &quant->min)) &&
           (options[STATIC_MAX] == Py_None || read_float("max", options[STATIC_MAX], &quant->max));
}

/* `quant` is None, or a tuple of either quantiser's options, which differ in number. */
static bool read_quant(call *c, PyObject *quant, PyObject *out, norm_call *n) {
    if (quant == Py_None) return true;
    const bool is_mx = PyTuple_Size(quant) == MX_OPTIONS;
    PyObject *options[MX_OPTIONS];
    for (int i = 0; i < (is_mx ? MX_OPTIONS : STATIC_OPTIONS); i++)
        if (!(options[i] = PyTuple_GetItem(quant, i))) return false;
    if (!is_mx) {
        n->params.static_quant = &n->static_quant;
        return read_static(options, &n->static_quant);
    }
    n->params.mx_quant = &n->q.params;
    n->params.scales = &n->q.scales;
    return open_mx_output(c, out, &n->x, options, &n->q);
}

/* `like` is the view that the library inferred. */
static bool open_output(call *c, const char *name, PyObject *array, const mxk_tensor *like,
                        output *own) {
    const bool as_bytes = like->dtype == MXK_E4M3;
    if (array == Py_None) {
        own->view = *like;
        return (own->fresh = (as_bytes ? allocate_bytes : allocate)(c, &own->view));
    }
    own->given = array;
    if (!borrow(c, name, array, WRITE, &own->view)) return false;
    if (as_bytes && own->view.dtype == MXK_U8) own->view.dtype = MXK_E4M3;
    return true;
}

static bool open_outputs(call *c, PyObject *const *args, norm_call *n) {
    mxk_norm_params *params = &n->params;
    mxk_tensor out, stats;
    int32_t wants_stats;
    if (!read_flag(args[STATS], &wants_stats) ||
        !succeeded((n->centres ? mxk_layer_norm_infer : mxk_rms_norm_infer)(&n->x, params, &out,
                                                                            NULL, &stats)))
        return false;
    if (!params->mx_quant && !open_output(c, "out", args[OUT], &out, &n->out)) return false;
    if (params->residual || args[RESIDUAL_OUT] != Py_None) {
        out.dtype = n->x.dtype;
        params->residual_out = &n->residual_out.view;
        if (!open_output(c, "residual_out", args[RESIDUAL_OUT], &out, &n->residual_out))
            return false;
    }
    if (!wants_stats) return true;
    params->inv_std = &n->inv_std.view;
    if (n->centres) params->mean = &n->mean.view;
    return open_output(c, "inv_std", Py_None, &stats, &n->inv_std) &&
           (!n->centres || open_output(c, "mean", Py_None, &stats, &n->mean));
}

static PyObject *close_output(call *c, const output *own) {
    return own->fresh ? publish(c, own->fresh) : own->given;
}

OPERATOR(norm, ARGUMENTS) {
    norm_call n;
    output *const outputs[] = {&n.out, &n.residual_out, &n.mean, &n.inv_std};
    for (int i = 0; i < COUNT(outputs); i++) outputs[i]->given = Py_None, outputs[i]->fresh = NULL;
    if (!read_inputs(c, args, &n) || !read_quant(c, args[QUANT], args[OUT], &n) ||
        !open_outputs(c, args, &n))
        return NULL;

    const mxk_tensor *out = n.params.mx_quant ? &n.q.data : &n.out.view;
    if (!RUN(c, mxk_numel(&n.x),
             (n.centres ? mxk_layer_norm : mxk_rms_norm)(&c->context, &n.x, &n.params, out)))
        return NULL;
    PyObject *results[COUNT(outputs)];
    for (int i = 0; i < COUNT(outputs); i++) {
        results[i] =
            i == 0 && n.params.mx_quant ? close_mx_output(c, &n.q) : close_output(c, outputs[i]);
        if (!results[i]) return NULL;
    }
    return hold(c, PyTuple_Pack(4, results[0], results[1], results[2], results[3]));
}
