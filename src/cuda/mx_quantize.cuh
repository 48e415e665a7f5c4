/* What the MX quantisers' kernels share. Each launch is for a job that is not empty. */
#ifndef MXKIT_CUDA_MX_QUANTIZE_CUH
#define MXKIT_CUDA_MX_QUANTIZE_CUH

#include "cuda/mx_blocks.cuh"
#include "cuda/views.cuh"

/* x is split at the axis, so a line of it is a step of `outer`. With no scales, mx.codes gets the
 * decoded values. */
struct quantize_arguments {
    mx_blocks mx;
    view x;
    int64_t count;
    bool is_contiguous;
    bool hadamard; /* these three as in the job */
    uint32_t hadamard_signs;
    uint64_t seed;
};

quantize_arguments arguments_of(const mxk_mx_job &job);

/* Sets global_scale_out, if the job has no global scale. That job may be empty. */
mxk_status find_global_scale(const mxk_context *context, const mxk_mx_job &job);

/* Picks among the kernels, once the global scale is settled and the scales' padding is zeros. */
mxk_status launch_quantiser(const mxk_context *context, const mxk_mx_job &job);

/* Whole runs along lines, in a usual format: faked, turned or rounded stochastically. */
bool suits_training_kernels(const mxk_mx_job &job, const quantize_arguments &a);
mxk_status launch_for_training(const mxk_context *context, const mxk_mx_job &job,
                               const quantize_arguments &a);

/* Whole packs, down an axis that is not the last. */
bool suits_down_kernel(const mxk_mx_job &job, const quantize_arguments &a);
mxk_status launch_down(const mxk_context *context, const quantize_arguments &a);

/* The same, and the rows of that source in the same pass. */
bool suits_dual_kernel(const mxk_dual_job &job);
mxk_status launch_dual(const mxk_context *context, const mxk_dual_job &job);

mxk_status launch_any_quantiser(const mxk_context *context, const mxk_mx_job &job,
                                const quantize_arguments &given);

/* A thread takes runs of two packs, which halves its work on scales and addresses. A run is also
 * the least block, and what the Hadamard transform turns. */
constexpr int RUN_PACKS = 2, RUN = RUN_PACKS * PACK, RUN_STEP = THREADS * RUN;
static_assert(RUN == MXK_HADAMARD_POINTS);

struct run {
    floats halves[RUN_PACKS];

    __device__ __forceinline__ float &operator[](int i) { return halves[i / PACK].at[i % PACK]; }
};

DEVICE void turn(run &values, uint32_t signs) {
    UNROLLED
    for (int i = 0; i < RUN; i++) values[i] *= mxk_hadamard_factor(signs, i);
    MXK_BUTTERFLIES(float, values)
}

COLD int64_t offset_in_lines(const quantize_arguments &a, int64_t element) {
    const int64_t line = element / a.mx.length;
    return start_of<true>(a.x, {line, element - line * a.mx.length, PACK});
}

/* This thread's runs of a plain x, RUN_STEP apart. Those past the end are zeros. */
template <mxk_dtype T, int RUNS> struct held_runs {
    int64_t first;
    int left; /* elements from the first, as far as that matters */
    pack<T> at[RUNS][RUN_PACKS];

    __device__ __forceinline__ explicit held_runs(const quantize_arguments &a)
        : first(item_number(RUNS, 0) * RUN),
          left(int(mxk_min(a.count - first, int64_t(RUNS) * RUN_STEP))), at() {
        int64_t offsets[RUNS];
        UNROLLED
        for (int i = 0, step = 0; i < RUNS; i++, step += RUN_STEP) offsets[i] = first + step;
        if (!a.is_contiguous) {
            UNROLLED
            for (int64_t &offset : offsets) offset = offset_in_lines(a, offset);
        }
        UNROLLED
        for (int i = 0; i < RUNS; i++) {
            UNROLLED
            for (int j = 0, within = 0; j < RUN_PACKS; j++, within += PACK)
                if (i * RUN_STEP < left) at[i][j] = load_pack<T>(a.x.data, offsets[i] + within);
        }
    }
};

/* From `first` on the axis, at any strides, as the quantiser is to see it. Past the end are zeros.
 */
template <mxk_dtype T>
DEVICE run load_run(const quantize_arguments &a, int64_t outer, int64_t first, int64_t inner) {
    const int64_t pitch = a.mx.grid.inner;
    const int count = int(mxk_min(RUN, a.mx.length - first));
    run values{};
    if (pitch == 1) {
        UNROLLED
        for (int i = 0, at = 0; i < RUN_PACKS; i++, at += PACK)
            if (at < count)
                values.halves[i] =
                    widen(load<T, false>(a.x, {outer, first + at, int(mxk_min(PACK, count - at))}));
    } else {
        UNROLLED
        for (int i = 0; i < RUN; i++)
            if (i < count)
                values[i] = widen<T>(element_at<T>(a.x, outer, (first + i) * pitch + inner));
    }
    if (a.hadamard) turn(values, a.hadamard_signs);
    return values;
}

#endif
