/* The driver of both norms and their sum. */
#include <algorithm>

#include "cuda/drivers.cuh"
#include "cuda/norm_kernel.cuh"

namespace {

norm_output output_of(const mxk_norm_job &job, const norm_arguments &a) {
    if (!job.out) return norm_output::none;
    if (!job.mx || job.width == 0)
        return job.out->dtype == job.x->dtype ? norm_output::values : norm_output::static_codes;
    return a.mx.length == job.width && quantizes_packs(a.mx, 1, std::min(a.team, WARP))
               ? norm_output::mx_packs
               : norm_output::mx_blocks;
}

norm_arguments arguments_of(const mxk_norm_job &job) {
    const auto rows = [&](const mxk_tensor *own) {
        return view_of(job.width ? own : nullptr, job.begin_axis);
    };
    const auto one_row = [&](const mxk_tensor *own) {
        return view_of(job.width ? own : nullptr, 0);
    };
    const auto stats = [](const mxk_tensor *own) {
        return own ? static_cast<float *>(own->data) : nullptr;
    };
    norm_arguments a{};
    a.recipe = job.recipe;
    a.rows = job.rows, a.width = job.width, a.team = team_for(job.width, HELD_PACKS);
    a.x = rows(job.x), a.residual = rows(job.residual), a.residual_out = rows(job.residual_out);
    a.bias = one_row(job.bias), a.weight = one_row(job.weight),
    a.norm_bias = one_row(job.norm_bias);
    a.mean = stats(job.mean), a.inv_std = stats(job.inv_std), a.variance = stats(job.variance);
    a.has_stats = job.mean || job.inv_std || job.variance;
    if (job.mx)
        a.mx = blocks_of(*job.mx, job.out);
    else
        a.out = rows(job.out);
    a.output = output_of(job, a);
    return a;
}

bool is_plain(const norm_arguments &a) {
    bool all = a.output != norm_output::mx_blocks;
    for (const view *own :
         {&a.x, &a.residual, &a.bias, &a.weight, &a.norm_bias, &a.out, &a.residual_out})
        all &= ::is_plain(*own);
    return all;
}

mxk_status normalise(const mxk_context *context, const mxk_norm_job &job) {
    if (job.mx) MXK_TRY(begin_quantising(context, *job.mx));
    if (job.rows == 0) return MXK_OK;
    const norm_arguments a = arguments_of(job);
    if (!is_plain(a)) return launch_any_norm(context, a);
    const bool fits = a.width <= int64_t(a.team) * HELD_PACKS * PACK;
    if (fits && is_usual_norm(a)) return launch_usual_norm(context, a);
    return (fits ? launch_norm<row_access::held> : launch_norm<row_access::streamed>)(context, a);
}

} // namespace

mxk_status run_norm(const mxk_context *context, const mxk_norm_job &job) {
    if (job.keeps_f32_sum)
        return MXK_FAIL(MXK_ERROR_UNSUPPORTED, "round_sum is off, which only the CPU has");
    MXK_TRY(require_aligned({job.x, job.residual, job.bias, job.weight, job.norm_bias, job.out,
                             job.residual_out, job.mean, job.inv_std, job.variance}));
    if (!job.mx || job.mx->scales) return normalise(context, job);
    mxk_norm_job plain = job;
    plain.mx = nullptr;
    MXK_TRY(check_globals(*job.mx));
    MXK_TRY(normalise(context, plain));
    return fake_quantize_result(context, *job.mx, job.out);
}
