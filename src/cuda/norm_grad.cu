/* The norms' backward pass. A team takes a group of rows, one after the other, and sums their
 * gradients for the parameters. A second kernel adds the groups' sums.
 *
 * Teams and groups follow from the shape alone, and so does the order of every sum. */
#include "cuda/drivers.cuh"
#include "cuda/teams.cuh"
#include "cuda/views.cuh"

namespace {

constexpr int HELD_PACKS = 2;

enum { BIAS, WEIGHT, NORM_BIAS, SUMS };

struct grad_arguments {
    int64_t rows, width, group_rows;
    int team;
    float alpha, weight_offset;
    double share; /* 1 over the width */
    view h, out_grad, onward, weight, mean, inv_std, x_grad, residual_grad;
    view sums[SUMS]; /* each has a line of whole packs for each group, or no data */
};

/* What a thread reads of one pack. `onward` is the gradient of residual_out. */
template <mxk_dtype T> struct inputs { pack<T> h, out_grad, onward; };

/* Under USUAL, the kernel is RMSNorm's, with a weight of its dtype, and at most that one sum. */
template <mxk_dtype T, bool PLAIN, bool USUAL> struct grad_row {
    const grad_arguments &a;
    float mean, inv_std;
    mxk_grad_totals totals;
    mxk_grad_means means;

    __device__ __forceinline__ grad_row(const grad_arguments &a, int64_t row)
        : a(a), mean(centres() ? widen<MXK_F32>(element_at<MXK_F32>(a.mean, 0, row)) : 0),
          inv_std(widen<MXK_F32>(element_at<MXK_F32>(a.inv_std, 0, row))), totals(), means() {}

    __device__ __forceinline__ bool centres() const { return !USUAL && a.mean.data; }

    __device__ __forceinline__ inputs<T> read(place at) const {
        return {load<T, PLAIN>(a.h, at), load<T, PLAIN>(a.out_grad, at),
                a.onward.data ? load<T, PLAIN>(a.onward, at)
                              : narrow_roughly<T>(splat(MXK_NO_TERM))};
    }

    __device__ __forceinline__ floats factors_at(place at) const {
        if (!USUAL && !a.weight.data) return splat(1);
        floats factors = USUAL ? widen(load_pack<T>(a.weight.data, at.column))
                               : load_parameter<T, PLAIN>(a.weight, at);
        EACH_ELEMENT (i) factors.at[i] += a.weight_offset;
        return factors;
    }

    /* The first pass: a pack in f32, and the packs in f64. */
    __device__ __forceinline__ void add(place at, const inputs<T> &own) {
        const floats h = widen(own.h), g = widen(own.out_grad), factors = factors_at(at);
        float product = 0, us = 0, ns = 0;
        EACH_ELEMENT (i) {
            if (i >= at.count) continue;
            const float n = (h.at[i] - mean) * inv_std, u = g.at[i] * factors.at[i];
            product = fmaf(u, n, product), us += u, ns += n;
        }
        totals.product += double(product);
        if (centres()) totals.u += double(us), totals.n += double(ns);
    }

    __device__ __forceinline__ void pool() {
        const auto across = [&](double own) {
            return across_team(a.team, own, [](double x, double y) { return x + y; });
        };
        totals.product = across(totals.product);
        if (centres()) totals.u = across(totals.u), totals.n = across(totals.n);
        means = mxk_grad_means_of(totals, a.share);
        if (!centres()) means.u = means.n = 0;
    }

    /* The second pass, with the CPU's arithmetic. */
    __device__ __forceinline__ void finish(place at, const inputs<T> &own,
                                           floats (&sums)[SUMS]) const {
        const floats h = widen(own.h), g = widen(own.out_grad), onward = widen(own.onward),
                     factors = factors_at(at);
        floats grad;
        EACH_ELEMENT (i) {
            const float n = fmaf(h.at[i] - mean, inv_std, -means.n),
                        u = fmaf(g.at[i], factors.at[i], -means.u);
            grad.at[i] = fmaf(fmaf(-n, means.product, u), inv_std, onward.at[i]);
            sums[BIAS].at[i] += grad.at[i];
            sums[WEIGHT].at[i] = fmaf(g.at[i], n, sums[WEIGHT].at[i]);
            sums[NORM_BIAS].at[i] += g.at[i];
        }
        store<T, PLAIN>(a.x_grad, at, narrow<T>(grad));
        EACH_ELEMENT (i) grad.at[i] *= a.alpha;
        if (!USUAL && a.residual_grad.data) store<T, PLAIN>(a.residual_grad, at, narrow<T>(grad));
    }
};

/* Only those that have a bit in KEPT are formed. */
template <unsigned KEPT>
DEVICE void store_sums(const grad_arguments &a, place at, const floats (&sums)[SUMS]) {
    UNROLLED
    for (int i = 0; i < SUMS; i++)
        if (KEPT >> i & 1 && a.sums[i].data)
            store<MXK_F32, true>(a.sums[i], at, narrow_roughly<MXK_F32>(sums[i]));
}

/* In f32, registers run out before the third. */
template <mxk_dtype T, bool USUAL>
constexpr unsigned HELD_SUMS = USUAL          ? 1U << WEIGHT
                               : T == MXK_F32 ? ~(1U << BIAS)
                                              : ~0U;

/* For plain views of a row that fits in registers. So do its sums, and memory is passed over once.
 */
template <mxk_dtype T, bool USUAL>
__global__ void __launch_bounds__(LARGEST_TEAM, 1) differentiate_held(ARGUMENTS(grad_arguments) a) {
    const int64_t group = team_number(a.team), top = group * a.group_rows;
    if (top >= a.rows) return;
    const auto each_place = [&](int64_t line, auto body) {
        UNROLLED
        for (int i = 0; i < HELD_PACKS; i++) {
            const int column = (i * a.team + lane_in(a.team)) * PACK;
            if (column < int(a.width)) body(place{line, column, PACK}, i);
        }
    };
    floats sums[HELD_PACKS][SUMS] = {};
    ROLLED
    for (int64_t line = top; line < mxk_min(top + a.group_rows, a.rows); line++) {
        grad_row<T, true, USUAL> row(a, line);
        inputs<T> held[HELD_PACKS] = {};
        each_place(line, [&](place at, int i) { held[i] = row.read(at); });
        each_place(line, [&](place at, int i) { row.add(at, held[i]); });
        row.pool();
        each_place(line, [&](place at, int i) { row.finish(at, held[i], sums[i]); });
    }
    each_place(group, [&](place at, int i) { store_sums<HELD_SUMS<T, USUAL>>(a, at, sums[i]); });
}

/* For any other. It reads each row twice, and keeps its sums in memory. */
template <mxk_dtype T>
__global__ void __launch_bounds__(LARGEST_TEAM, 1) differentiate_any(ARGUMENTS(grad_arguments) a) {
    const int64_t group = team_number(a.team), top = group * a.group_rows;
    const auto each_place = [&](int64_t line, auto body) {
        for (int64_t column = int64_t(lane_in(a.team)) * PACK; column < a.width;
             column += int64_t(a.team) * PACK)
            body(place{line, column, int(mxk_min(PACK, a.width - column))});
    };
    for (int64_t line = top; line < mxk_min(top + a.group_rows, a.rows); line++) {
        grad_row<T, false, false> row(a, line);
        each_place(line, [&](place at) { row.add(at, row.read(at)); });
        row.pool();
        each_place(line, [&](place at) {
            const place own{group, at.column, PACK};
            floats sums[SUMS] = {};
            UNROLLED
            for (int i = 0; i < SUMS; i++)
                if (a.sums[i].data && line > top)
                    sums[i] = widen(load<MXK_F32, true>(a.sums[i], own));
            row.finish(at, row.read(at), sums);
            store_sums<~0U>(a, own, sums);
        });
    }
}

/* Scratch has a matrix for each sum that is wanted. */
struct schedule {
    const mxk_tensor *sums[SUMS];
    int team;
    int64_t group_rows, groups, pitch;
};

schedule schedule_of(const mxk_norm_grad_job &job) {
    /* A large GPU runs about half of those threads at once. Fewer rows would not repay their sums.
     */
    enum { ALL_THREADS = 128 * 1024, LEAST_GROUP_ROWS = 8 };
    const int team = team_for(job.width, HELD_PACKS);
    const int64_t group_rows = mxk_max(LEAST_GROUP_ROWS, mxk_div_up(job.rows, ALL_THREADS / team));
    return {{job.params.bias_grad, job.params.weight_grad, job.params.norm_bias_grad},
            team,
            group_rows,
            mxk_div_up(job.rows, group_rows),
            mxk_round_up(job.width, PACK)};
}

grad_arguments arguments_of(const mxk_norm_grad_job &job, const schedule &s) {
    const mxk_norm_grad_params &params = job.params;
    const auto rows = [&](const mxk_tensor *own) { return view_of(own, params.begin_axis); };
    return {job.rows,
            job.width,
            s.group_rows,
            s.team,
            params.residual_alpha,
            params.weight_offset,
            1 / double(job.width),
            rows(job.h),
            rows(job.out_grad),
            rows(params.residual_out_grad),
            view_of(params.weight, 0),
            view_of(params.mean, 0),
            view_of(params.inv_std, 0),
            rows(job.x_grad),
            rows(params.residual_grad),
            {}};
}

template <mxk_dtype T> auto kernel_for(const grad_arguments &a) {
    bool is_held = a.width <= int64_t(a.team) * HELD_PACKS * PACK;
    for (const view *own : {&a.h, &a.out_grad, &a.onward, &a.weight, &a.x_grad, &a.residual_grad})
        is_held &= is_plain(*own);
    if (a.sums[BIAS].data) is_held &= HELD_SUMS<T, false> >> BIAS & 1;
    if (!is_held) return differentiate_any<T>;
    const bool is_usual = !a.mean.data && a.weight.bits == a.h.bits && !a.residual_grad.data &&
                          !a.sums[BIAS].data && !a.sums[NORM_BIAS].data;
    return is_usual ? differentiate_held<T, true> : differentiate_held<T, false>;
}

mxk_status run_with(const mxk_context *context, const mxk_norm_grad_job &job, uint8_t *scratch) {
    const schedule s = schedule_of(job);
    grad_arguments a = arguments_of(job, s);
    mxk_tensor parts[SUMS];
    for (int i = 0; i < SUMS; i++) {
        if (!s.sums[i]) continue;
        parts[i] = mxk_matrix(scratch, MXK_F32, s.groups, s.pitch);
        a.sums[i] = view_of(&parts[i], 1);
        scratch += mxk_nbytes(&parts[i]);
        parts[i].shape[1] = job.width;
    }
    MXK_TRY(with_float(job.h->dtype, [&](auto type) {
        return launch(context, kernel_for<type()>(a), s.groups * s.team, a, block_for(s.team));
    }));
    for (int i = 0; i < SUMS; i++)
        if (s.sums[i]) MXK_TRY(run_sum(context, {&parts[i], s.sums[i]}));
    return MXK_OK;
}

} // namespace

mxk_status measure_norm_grad(const mxk_norm_grad_job &job, int64_t *bytes) {
    const schedule s = schedule_of(job);
    *bytes = 0;
    for (const mxk_tensor *sum : s.sums)
        *bytes += sum ? s.groups * s.pitch * int64_t(sizeof(float)) : 0;
    return MXK_OK;
}

mxk_status run_norm_grad(const mxk_context *context, const mxk_norm_grad_job &job) {
    const mxk_norm_grad_params &p = job.params;
    MXK_TRY(require_aligned({job.h, job.out_grad, job.x_grad, p.weight, p.mean, p.inv_std,
                             p.residual_out_grad, p.residual_grad, p.bias_grad, p.weight_grad,
                             p.norm_bias_grad}));
    if (job.rows == 0 || job.width == 0) {
        for (const mxk_tensor *sum : schedule_of(job).sums)
            if (sum) MXK_TRY(zero(context, *sum));
        return MXK_OK;
    }
    int64_t bytes;
    MXK_TRY(measure_norm_grad(job, &bytes));
    return with_scratch(context, bytes,
                        [&](uint8_t *scratch) { return run_with(context, job, scratch); });
}
