// mxkit's Paddle and CANN mappings as Paddle custom ops. Their backward passes only refuse.
//
// A static graph asks for shapes while some sizes are still unknown, so the shape functions here
// only pass sizes on. Every check waits for the run.
#include "named_call.h"

namespace mxkit {
namespace {

using Shape = std::vector<int64_t>;
using Shapes = std::vector<Shape>;
using DataTypes = std::vector<DataType>;
using Tensors = std::vector<Tensor>;
template <typename T> using Maybe = const paddle::optional<T> &;

constexpr int64_t UNKNOWN = -1;

size_t dimension(const Shape &shape, int axis) {
    const int rank = static_cast<int>(shape.size());
    if (axis >= -rank && axis < rank) return static_cast<size_t>(axis < 0 ? axis + rank : axis);
    refuse("there is no axis " + std::to_string(axis) + " in rank " + std::to_string(rank));
}

// The norms.

NamedCall &with_quant(NamedCall &call, float scale, int round_type, float max, float min) {
    return call.with("quant_scale", scale)
        .with("quant_round_type", round_type)
        .with("quant_max_bound", max)
        .with("quant_min_bound", min);
}

DataType out_dtype(DataType x, float quant_scale, float quant_max_bound) {
    if (quant_scale <= 0) return x;
    return quant_max_bound == 127 ? DataType::INT8 : DataType::FLOAT8_E4M3FN;
}

Tensors rms_norm(const Tensor &x, Maybe<Tensor> bias, Maybe<Tensor> residual,
                 const Tensor &norm_weight, Maybe<Tensor> norm_bias, float epsilon,
                 int begin_norm_axis, float quant_scale, int round_type, float max, float min) {
    NamedCall call("paddle.fused_rms_norm_quant");
    call.with("x", x).with("bias", bias).with("residual", residual);
    call.with("norm_weight", norm_weight).with("norm_bias", norm_bias);
    call.with("epsilon", epsilon).with("begin_norm_axis", begin_norm_axis);
    return with_quant(call, quant_scale, round_type, max, min)
        .run({{"out", x.dtype()}, {"residual_out", x.dtype()}});
}

Shapes rms_norm_shapes(const Shape &x, Maybe<Shape>, Maybe<Shape> residual, const Shape &,
                       Maybe<Shape>) {
    return {x, residual ? x : Shape{0}};
}

DataTypes rms_norm_dtypes(const DataType &x, Maybe<DataType>, Maybe<DataType>, const DataType &,
                          Maybe<DataType>, float, int, float quant_scale, int, float max, float) {
    return {out_dtype(x, quant_scale, max), x};
}

Tensors layer_norm(const Tensor &x, Maybe<Tensor> bias, Maybe<Tensor> residual,
                   Maybe<Tensor> norm_weight, Maybe<Tensor> norm_bias, float epsilon,
                   float residual_alpha, int begin_norm_axis, float quant_scale, int round_type,
                   float max, float min) {
    NamedCall call("paddle.fused_bias_residual_layernorm");
    call.with("x", x).with("bias", bias).with("residual", residual);
    call.with("norm_weight", norm_weight).with("norm_bias", norm_bias);
    call.with("epsilon", epsilon).with("residual_alpha", residual_alpha);
    call.with("begin_norm_axis", begin_norm_axis);
    return with_quant(call, quant_scale, round_type, max, min)
        .run({{"out", x.dtype()},
              {"residual_out", x.dtype()},
              {"mean", DataType::FLOAT32},
              {"variance", DataType::FLOAT32}});
}

Shapes layer_norm_shapes(const Shape &x, Maybe<Shape>, Maybe<Shape> residual,
                         Maybe<Shape> norm_weight, Maybe<Shape> norm_bias, float, float,
                         int begin_norm_axis, float, int, float, float) {
    if (residual && !norm_weight && !norm_bias) return {x, {0}, {0}, {0}};
    int64_t rows = 1;
    for (size_t d = 0; d < dimension(x, begin_norm_axis) && rows != UNKNOWN; d++)
        rows = x[d] == UNKNOWN ? UNKNOWN : rows * x[d];
    return {x, residual ? x : Shape{0}, {rows}, {rows}};
}

DataTypes layer_norm_dtypes(const DataType &x, Maybe<DataType>, Maybe<DataType> residual,
                            Maybe<DataType> norm_weight, Maybe<DataType> norm_bias, float, float,
                            int, float quant_scale, int, float max, float) {
    const bool only_adds = residual && !norm_weight && !norm_bias;
    return {only_adds ? x : out_dtype(x, quant_scale, max), x, DataType::FLOAT32,
            DataType::FLOAT32};
}

// Indexing.

Tensors put(const Tensor &arr, const Tensor &indices, const Tensor &values, int axis,
            const std::string &reduce, bool include_self, bool broadcast) {
    NamedCall call("paddle.put_along_axis");
    call.with("arr", arr).with("indices", indices).with("values", values).with("axis", axis);
    call.with("reduce", reduce).with("include_self", include_self).with("broadcast", broadcast);
    return call.run({{"out", arr.dtype()}});
}

Shapes put_shapes(const Shape &arr, const Shape &, const Shape &) { return {arr}; }

DataTypes put_dtypes(const DataType &arr, const DataType &, const DataType &) { return {arr}; }

Tensors take(const Tensor &arr, const Tensor &indices, int axis, bool broadcast) {
    NamedCall call("paddle.take_along_axis");
    call.with("arr", arr).with("indices", indices).with("axis", axis).with("broadcast", broadcast);
    return call.run({{"out", arr.dtype()}});
}

Shapes take_shapes(const Shape &arr, const Shape &indices, int axis, bool broadcast) {
    Shape out = indices;
    for (size_t d = 0; broadcast && d < out.size() && d < arr.size(); d++)
        if (d != dimension(arr, axis) && arr[d] != 1 && (out[d] == 1 || out[d] == UNKNOWN))
            out[d] = arr[d];
    return {out};
}

DataTypes take_dtypes(const DataType &arr, const DataType &) { return {arr}; }

// MX.

Tensors mx_quant(const Tensor &x, int axis, const std::string &round_mode, int dst_type,
                 int blocksize, int scale_alg, float dst_type_max, float max_low_bound) {
    NamedCall call("cann.DynamicMxQuant");
    call.with("x", x).with("axis", axis).with("round_mode", round_mode).with("dst_type", dst_type);
    call.with("blocksize", blocksize).with("scale_alg", scale_alg);
    call.with("dst_type_max", dst_type_max).with("max_low_bound", max_low_bound);
    return call.run({{"y", DataType::UINT8}, {"mxscale", DataType::UINT8}}, true);
}

Shapes mx_quant_shapes(const Shape &x, int axis, const std::string &, int dst_type, int blocksize,
                       int, float, float) {
    Shape y = x, mxscale = x;
    int64_t &pairs = mxscale[dimension(x, axis)];
    const int64_t pair = 2 * static_cast<int64_t>(blocksize);
    if (pairs != UNKNOWN) pairs = pair > 0 ? (pairs + pair - 1) / pair : UNKNOWN;
    mxscale.push_back(2);
    const bool is_fp4 = dst_type == 40 || dst_type == 41;
    if (is_fp4 && y.back() != UNKNOWN) y.back() /= 2;
    return {y, mxscale};
}

DataTypes mx_quant_dtypes(const DataType &) { return {DataType::UINT8, DataType::UINT8}; }

// Gradients. A graph whose parameters require them may well be saved or run only for inference. So
// it is the backward pass that refuses.

template <typename... Inputs> Tensors refuse_gradient(Inputs...) {
    refuse("an input of an mxkit op requires grad, and mxkit computes no gradients; detach it, or "
           "set its stop_gradient");
}

// Paddle allows an optional output only in the place of an input. Nothing is written to it.
std::pair<const std::string, std::string> in_place(const std::string &input) {
    return {paddle::Optional(input), paddle::Grad(paddle::Optional(input))};
}

using Given = const Tensor &;
using IfGiven = Maybe<Tensor>;

} // namespace
} // namespace mxkit

using mxkit::Given;
using mxkit::IfGiven;
using mxkit::in_place;
using paddle::Grad;
using paddle::Optional;

#define QUANT_ATTRS                                                          \
    "quant_scale: float", "quant_round_type: int", "quant_max_bound: float", \
        "quant_min_bound: float"

#define FUNCTIONS(name)                                        \
    SetKernelFn(PD_KERNEL(mxkit::name))                        \
        .SetInferShapeFn(PD_INFER_SHAPE(mxkit::name##_shapes)) \
        .SetInferDtypeFn(PD_INFER_DTYPE(mxkit::name##_dtypes))

// Its arguments are the types of the backward op's inputs.
#define REFUSAL(...) SetKernelFn(PD_KERNEL(mxkit::refuse_gradient<__VA_ARGS__>))

PD_BUILD_OP(mxkit_fused_rms_norm)
    .Inputs({"x", Optional("bias"), Optional("residual"), "norm_weight", Optional("norm_bias")})
    .Outputs({"out", "residual_out"})
    .Attrs({"epsilon: float", "begin_norm_axis: int", QUANT_ATTRS})
    .FUNCTIONS(rms_norm);

PD_BUILD_GRAD_OP(mxkit_fused_rms_norm)
    .Inputs({"x", Optional("bias"), Optional("residual"), "norm_weight", Optional("norm_bias"),
             Grad("out")})
    .Outputs({Grad("x"), Grad(Optional("bias")), Grad(Optional("residual")), Grad("norm_weight"),
              Grad(Optional("norm_bias"))})
    .SetInplaceMap({in_place("bias"), in_place("residual"), in_place("norm_bias")})
    .REFUSAL(Given, IfGiven, IfGiven, Given, IfGiven, Given);

PD_BUILD_OP(mxkit_fused_layer_norm)
    .Inputs({"x", Optional("bias"), Optional("residual"), Optional("norm_weight"),
             Optional("norm_bias")})
    .Outputs({"out", "residual_out", "mean", "variance"})
    .Attrs({"epsilon: float", "residual_alpha: float", "begin_norm_axis: int", QUANT_ATTRS})
    .FUNCTIONS(layer_norm);

PD_BUILD_GRAD_OP(mxkit_fused_layer_norm)
    .Inputs({"x", Optional("bias"), Optional("residual"), Optional("norm_weight"),
             Optional("norm_bias"), Grad("out")})
    .Outputs({Grad("x"), Grad(Optional("bias")), Grad(Optional("residual")),
              Grad(Optional("norm_weight")), Grad(Optional("norm_bias"))})
    .SetInplaceMap({in_place("bias"), in_place("residual"), in_place("norm_weight"),
                    in_place("norm_bias")})
    .REFUSAL(Given, IfGiven, IfGiven, IfGiven, IfGiven, Given);

PD_BUILD_OP(mxkit_put_along_axis)
    .Inputs({"arr", "indices", "values"})
    .Outputs({"out"})
    .Attrs({"axis: int", "reduce: std::string", "include_self: bool", "broadcast: bool"})
    .FUNCTIONS(put);

PD_BUILD_GRAD_OP(mxkit_put_along_axis)
    .Inputs({"arr", "values", Grad("out")})
    .Outputs({Grad("arr"), Grad("values")})
    .REFUSAL(Given, Given, Given);

PD_BUILD_OP(mxkit_take_along_axis)
    .Inputs({"arr", "indices"})
    .Outputs({"out"})
    .Attrs({"axis: int", "broadcast: bool"})
    .FUNCTIONS(take);

PD_BUILD_GRAD_OP(mxkit_take_along_axis)
    .Inputs({"arr", Grad("out")})
    .Outputs({Grad("arr")})
    .REFUSAL(Given, Given);

PD_BUILD_OP(mxkit_dynamic_mx_quant)
    .Inputs({"x"})
    .Outputs({"y", "mxscale"})
    .Attrs({"axis: int", "round_mode: std::string", "dst_type: int", "blocksize: int",
            "scale_alg: int", "dst_type_max: float", "max_low_bound: float"})
    .FUNCTIONS(mx_quant);

PD_BUILD_GRAD_OP(mxkit_dynamic_mx_quant)
    .Inputs({"x", Grad("y")})
    .Outputs({Grad("x")})
    .REFUSAL(Given, Given);
