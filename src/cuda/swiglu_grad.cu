/* SwiGLU's backward pass. */
#include "cuda/drivers.cuh"
#include "cuda/swiglu.cuh"

namespace {

struct grad_arguments : gating_arguments {
    view out_grad;
    operand_views grads;
};

template <mxk_dtype T>
DEVICE operands<T> differentiate_pack(const mxk_gate_recipe &recipe, bool careful,
                                      const operands<T> &own, const pack<T> &out_grad) {
    floats gate = widen(own.of[GATE]), up = widen(own.of[UP]);
    const floats g = widen(out_grad);
    EACH_ELEMENT (i) mxk_gated_grad(&recipe, careful, g.at[i], &gate.at[i], &up.at[i]);
    return {{narrow<T>(gate), narrow<T>(up)}};
}

template <mxk_dtype T>
COLD operands<T> differentiate_with_care(const mxk_gate_recipe &recipe, operands<T> own,
                                         pack<T> out_grad) {
    return differentiate_pack(recipe, true, own, out_grad);
}

template <mxk_dtype T, mxk_activation KIND, bool USUAL>
__global__ void differentiate_runs(ARGUMENTS(grad_arguments) a) {
    const mxk_gate_recipe recipe = recipe_for<T, KIND, USUAL>(a.recipe);
    operands<T> held[RUN_PACKS] = {};
    pack<T> out_grads[RUN_PACKS] = {};
    each_pack<USUAL>(a, [&](place at, int i) {
        held[i] = load_operands<T, USUAL>(a.operands, at);
        out_grads[i] = load<T, USUAL>(a.out_grad, at);
    });
    each_pack<USUAL>(a, [&](place at, int i) {
        store_operands<T, USUAL>(a.grads, at,
                                 MXK_UNLIKELY(needs_care(recipe, held[i]))
                                     ? differentiate_with_care(a.recipe, held[i], out_grads[i])
                                     : differentiate_pack(recipe, false, held[i], out_grads[i]));
    });
}

} // namespace

mxk_status run_swiglu_grad(const mxk_context *context, const mxk_swiglu_grad_job &job) {
    MXK_TRY(require_aligned({job.x, job.up, job.out_grad, job.x_grad, job.up_grad}));
    if (mxk_numel(job.x) == 0) return MXK_OK;
    const grad_arguments a{arguments_of(job.gating, job.x, job.up, job.out_grad),
                           view_of(job.out_grad, job.x->rank - 1),
                           views_of(job.gating, job.x_grad, job.up_grad)};
    if (is_usual(a) && is_plain(a.out_grad) && is_plain(a.grads))
        return with_half(a.recipe.dtype, [&](auto type) {
            return launch(context, differentiate_runs<type(), MXK_ACTIVATION_SILU, true>, a.runs,
                          a);
        });
    return with_float(a.recipe.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_activation(a.recipe, [&](auto kind) {
            return launch(context, differentiate_runs<T, kind(), false>, a.runs, a);
        });
    });
}
