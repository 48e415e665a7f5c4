/* What puts and takes share. */
#ifndef MXKIT_CUDA_INDEXING_CUH
#define MXKIT_CUDA_INDEXING_CUH

#include "cuda/walk.cuh"

struct index_arguments {
    walk over;
    void *data[MXK_INDEX_VIEWS];
    int index_bytes;
    int64_t length, pitch; /* of a line; the pitch is in bytes */
    mxk_reduction reduction;
};

DEVICE int64_t load_index(void *indices, int bytes, int64_t offset) {
    return bytes == 4 ? int32_t(unit_at<4>(indices, offset)) : int64_t(unit_at<8>(indices, offset));
}

/* From the start of its line. It has been checked. */
DEVICE int64_t index_of(const index_arguments &a, const offsets &at) {
    const int64_t index = load_index(a.data[MXK_INDICES], a.index_bytes, at.of[MXK_INDICES]);
    return index < 0 ? index + a.length : index;
}

/* The bytes from data[MXK_LINES] to the element that an index names. */
DEVICE int64_t target_of(const index_arguments &a, const offsets &at) {
    return at.of[MXK_LINES] + index_of(a, at) * a.pitch;
}

/* The arguments of a walk over the `chosen` dimensions. */
index_arguments arguments_of(const mxk_index_job &job, unsigned chosen = ~0U);

/* The bytes that can move at once: more than an element's where one index serves a run. */
int unit_of(const mxk_index_job &job);

/* The job in units of that many bytes. */
mxk_index_job in_units(const mxk_index_job &job, int bytes);

/* Those along which one index serves many elements. */
unsigned carried_dimensions(const mxk_index_job &job);

/* Scratch starts with the check's word, a place for a value from the host, and one for a zero. */
constexpr int64_t INDEX_HEADER = SCRATCH_ALIGNMENT, VALUE_AT = WIDEST_UNIT, ZERO_AT = 32;

/* Moves a value from the host to its place, or else checks that the values are aligned. */
mxk_status bring_values(const mxk_context *context, mxk_index_job &job, uint8_t *header);

/* For a job that is not empty. It waits for the stream. */
mxk_status check_indices(const mxk_context *context, const mxk_index_job &job, uint8_t *header);

/* Each takes a job that is not empty, whose indices are good and whose `out` holds arr. A step
 * picks among the others. */
mxk_status measure_step(const mxk_index_job &job, int64_t *bytes);
mxk_status run_step(const mxk_context *context, const mxk_index_job &job, uint8_t *scratch,
                    int64_t room);
mxk_status measure_ordered_put(const mxk_index_job &job, int64_t *bytes);
mxk_status put_in_order(const mxk_context *context, const mxk_index_job &job, uint8_t *scratch,
                        int64_t room);
bool has_atomics(const mxk_index_job &job);
mxk_status put_atomically(const mxk_context *context, const mxk_index_job &job);

/* For a put whose updates share their element's gradient. arr_grad starts as out_grad, and
 * `updates_grad` has the shape of the updates, or is NULL. */
mxk_status measure_shares(const mxk_index_grad_job &job, int64_t *bytes);
mxk_status share_gradients(const mxk_context *context, const mxk_index_grad_job &job,
                           const mxk_tensor *updates_grad, uint8_t *scratch, int64_t room);

#endif
