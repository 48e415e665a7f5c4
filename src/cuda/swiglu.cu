/* SwiGLU's forward pass. It gives values, static codes, or the usual MX formats along its rows. For
 * any other quantiser, y goes through memory. */
#include "cuda/swiglu.cuh"

#include "cuda/drivers.cuh"
#include "cuda/static_codes.cuh"

namespace {

constexpr mxk_activation SILU = MXK_ACTIVATION_SILU;

struct swiglu_arguments : gating_arguments {
    view out;
    mxk_norm_recipe codes;
    mx_blocks mx;
};

template <mxk_dtype T>
DEVICE floats gate_pack(const mxk_gate_recipe &recipe, bool careful, const operands<T> &own) {
    floats y = widen(own.of[GATE]);
    const floats up = widen(own.of[UP]);
    EACH_ELEMENT (i) y.at[i] = mxk_gated(&recipe, careful, y.at[i], up.at[i]);
    return y;
}

template <mxk_dtype T> COLD floats gate_with_care(const mxk_gate_recipe &recipe, operands<T> own) {
    return gate_pack(recipe, true, own);
}

template <mxk_dtype T>
COLD void store_static_codes(const swiglu_arguments &a, place at, pack<T> y) {
    store_static<false>(a.codes, a.out, at, widen(y));
}

/* Under format::other, the result is not in MX. */
template <mxk_dtype T, mxk_activation KIND, format F, bool USUAL>
__global__ void gate_runs(ARGUMENTS(swiglu_arguments) a) {
    const mxk_gate_recipe recipe = recipe_for<T, KIND, USUAL>(a.recipe);
    operands<T> held[RUN_PACKS] = {};
    each_pack<USUAL>(a,
                     [&](place at, int i) { held[i] = load_operands<T, USUAL>(a.operands, at); });
    pack<T> y[RUN_PACKS];
    UNROLLED
    for (int i = 0; i < RUN_PACKS; i++) {
        const floats wide = MXK_UNLIKELY(needs_care(recipe, held[i]))
                                ? gate_with_care(a.recipe, held[i])
                                : gate_pack(recipe, false, held[i]);
        y[i] = F == format::other ? narrow<T>(wide) : narrow_roughly<T>(wide);
    }
    if constexpr (F != format::other) {
        quantize_packs(a.mx, codec_for<F>(a.mx), ~0U, thread_number() * RUN, y,
                       thread_number() >= a.runs);
    } else {
        each_pack<USUAL>(a, [&](place at, int i) {
            if (USUAL || a.codes.element == T)
                store<T, USUAL>(a.out, at, y[i]);
            else
                store_static_codes(a, at, y[i]);
        });
    }
}

swiglu_arguments arguments_of(const mxk_swiglu_job &job, const mxk_tensor *out) {
    return {
        ::arguments_of(job.gating, job.x, job.up, out), view_of(out, out->rank - 1), job.codes, {}};
}

/* Writes y, or its static codes if the job has that quantiser. */
mxk_status write_values(const mxk_context *context, const mxk_swiglu_job &job,
                        const mxk_tensor *out) {
    if (mxk_numel(out) == 0) return MXK_OK;
    const swiglu_arguments a = arguments_of(job, out);
    if (is_usual(a) && is_plain(a.out) && job.codes.element == a.recipe.dtype)
        return with_half(a.recipe.dtype, [&](auto type) {
            return launch(context, gate_runs<type(), SILU, format::other, true>, a.runs, a);
        });
    return with_float(a.recipe.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_activation(a.recipe, [&](auto kind) {
            return launch(context, gate_runs<T, kind(), format::other, false>, a.runs, a);
        });
    });
}

bool gives_mx_codes(const mxk_swiglu_job &job) {
    return (job.mx.along.source || job.mx.down.source) && mxk_first_of(&job.mx)->scales;
}

/* For a job that gives MX codes. Their address is left out, since the scratch must not depend on
 * it. */
bool can_fuse(const mxk_swiglu_job &job) {
    if (job.mx.down.source || job.mx.groups || mxk_numel(job.out) == 0) return false;
    mxk_mx_job along = job.mx.along;
    along.global_on_host = false;
    mx_blocks mx = blocks_of(along, job.out);
    mx.codes = nullptr;
    return job.gating.activation == SILU && job.x->dtype != MXK_F32 &&
           format_of(mx.codec) != format::other && quantizes_packs(mx, RUN_PACKS, WARP);
}

mxk_status write_mx(const mxk_context *context, const mxk_swiglu_job &job) {
    MXK_TRY(begin_quantising(context, job.mx.along));
    swiglu_arguments a = arguments_of(job, job.out);
    a.mx = blocks_of(job.mx.along, job.out);
    return with_half(a.recipe.dtype, [&](auto type) {
        constexpr mxk_dtype T = type();
        return with_usual_format(a.mx.codec, [&](auto own) {
            return launch(context,
                          is_usual(a) ? gate_runs<T, SILU, own(), true>
                                      : gate_runs<T, SILU, own(), false>,
                          a.runs, a);
        });
    });
}

int64_t bytes_of_y(const mxk_swiglu_job &job) {
    return mxk_bytes_of(mxk_numel(job.out), job.x->dtype);
}

mxk_status write_mx_through_scratch(const mxk_context *context, const mxk_swiglu_job &job) {
    if (job.mx.groups) MXK_TRY(refuse_capture(context, "groups"));
    return with_scratch(context, bytes_of_y(job), [&](uint8_t *scratch) {
        const mxk_tensor y = mxk_contiguous(scratch, job.x->dtype, job.out->rank, job.out->shape);
        mxk_dual_job mx = job.mx;
        mx.along.source = mx.down.source = &y;
        MXK_TRY(write_values(context, job, &y));
        return run_mx_dual(context, mx);
    });
}

} // namespace

mxk_status measure_swiglu(const mxk_swiglu_job &job, int64_t *bytes) {
    *bytes = gives_mx_codes(job) && !can_fuse(job) ? bytes_of_y(job) : 0;
    return MXK_OK;
}

mxk_status run_swiglu(const mxk_context *context, const mxk_swiglu_job &job) {
    MXK_TRY(require_aligned({job.x, job.up, job.out}));
    if (!job.mx.along.source && !job.mx.down.source) return write_values(context, job, job.out);
    const mxk_mx_job &first = *mxk_first_of(&job.mx);
    MXK_TRY(check_globals(first));
    if (!first.scales) {
        MXK_TRY(write_values(context, job, job.out));
        return fake_quantize_result(context, first, job.out);
    }
    if (!can_fuse(job)) return write_mx_through_scratch(context, job);
    if (encodes_packs(blocks_of(first, job.out), RUN_PACKS)) return write_mx(context, job);
    mxk_context pooled = *context; /* the caller was not asked for this scratch */
    pooled.scratch = nullptr;
    return write_mx_through_scratch(&pooled, job);
}
