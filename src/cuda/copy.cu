/* The broadcast copy, which also starts a put's result. */
#include <algorithm>

#include "cuda/drivers.cuh"
#include "cuda/walk.cuh"

namespace {

enum { SOURCE, TARGET, VIEWS };

struct copy_arguments {
    walk over;
    void *source, *target;
};

constexpr int UNITS = 4;

/* A target's unit that is wider than the source's is that one repeated. */
template <int FROM, int TO> __global__ void copy_units(ARGUMENTS(copy_arguments) a) {
    unit<FROM> loaded[UNITS] = {};
    int64_t targets[UNITS] = {};
    UNROLLED
    for (int i = 0; i < UNITS; i++) {
        if (item_number(UNITS, i) >= a.over.count) continue;
        const offsets at = offsets_at(a.over, item_number(UNITS, i));
        loaded[i] = unit_at<FROM>(a.source, at.of[SOURCE]);
        targets[i] = at.of[TARGET];
    }
    UNROLLED
    for (int i = 0; i < UNITS; i++) {
        unit<TO> stored;
        UNROLLED
        for (int at = 0; at < TO; at += FROM) memcpy(bytes_in(stored) + at, &loaded[i], FROM);
        if (item_number(UNITS, i) < a.over.count) unit_at<TO>(a.target, targets[i]) = stored;
    }
}

} // namespace

mxk_status run_copy(const mxk_context *context, const mxk_copy_job &job) {
    MXK_TRY(require_aligned({job.source, job.target}));
    if (mxk_numel(job.target) == 0) return MXK_OK;
    mxk_tensor views[VIEWS] = {*job.source, *job.target};
    if (mxk_is_contiguous(job.source) && mxk_is_contiguous(job.target))
        for (mxk_tensor &view : views) view = mxk_vector(view.data, view.dtype, mxk_numel(&view));
    const int size = element_bytes(views[TARGET]), last = innermost(views[TARGET]);
    const bool repeats =
        last >= 0 && views[SOURCE].strides[last] == 0 && widest_unit(views[TARGET]) == WIDEST_UNIT;
    const int read = std::min(widest_unit(views[SOURCE]), widest_unit(views[TARGET]));
    group_elements(views, VIEWS, (repeats ? WIDEST_UNIT : read) / size);
    const copy_arguments a{walk_over(views, VIEWS), job.source->data, job.target->data};
    return with_unit(read, [&](auto bytes) {
        return launch(context,
                      repeats ? copy_units<bytes(), WIDEST_UNIT> : copy_units<bytes(), bytes()>,
                      threads_for(a.over.count, UNITS), a);
    });
}
