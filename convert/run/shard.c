#include "run/shard.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "cpu/microkernels.h"
#include "io/output_file.h"
#include "progress.h"
#include "run/encoding.h"

/* Some tasks, as a job's items. */
typedef struct batch {
    const conversion *run;
    task *const *tasks;
} batch;

enum { COPY_BYTES = 512 * 1024 };

static int64_t pieces_in(void *state, size_t item) {
    const task *t = ((const batch *)state)->tasks[item];
    return t->action == COPIED ? mxk_div_up(t->from->data->bytes, COPY_BYTES)
                               : count_pieces(t->from, &t->to);
}

static const mxk_microkernels *kernels_of(const worker *by) {
    return mxk_microkernels_for(by->context.max_isa);
}

static void raise_peak(task *t, int32_t peak) {
    int32_t seen = atomic_load(&t->peak);
    while (peak > seen && !atomic_compare_exchange_weak(&t->peak, &seen, peak)) {
    }
}

static void find_peak(void *state, size_t item, int64_t index, worker *by) {
    task *t = ((const batch *)state)->tasks[item];
    const piece part = piece_of(t->from, t->from, &t->to, index, by);
    const mxk_tensor values = read_values(&part, MXK_F32);
    raise_peak(t, kernels_of(by)->finite_peak(values.dtype, values.data, part.count));
}

static float global_scale_of(const task *t, mxk_scale_rule rule) {
    /* vLLM multiplies the block scales by 8 or more, to lift the subnormal ones, where none then
     * passes 448. */
    enum { LARGEST_UNDER_UNIT_SCALE = 6 * 448 / 8 };
    const float peak = mxk_f32_from_bits((uint32_t)t->peak);
    if (!t->has_unit_scale) return mxk_global_scale_for(peak, true, rule == MXK_SCALE_MSE);
    if (peak > LARGEST_UNDER_UNIT_SCALE)
        fatal("%s has a value of %g, too large for an expert in nvfp4; use --format mxfp4",
              t->from->name, (double)peak);
    return 1;
}

/* Gives each task of the shard the global scale of its ring, whose members may lie in any shard. */
static void find_global_scales(const conversion *run, const output_shard *shard,
                               const worker_pool *pool) {
    task **unread = require_memory(calloc(run->weights.count + 1, sizeof(task *)));
    size_t count = 0;
    for (size_t i = 0; i < shard->task_count; i++) {
        for (task *t = shard->tasks[i]; t->to.global_scale && !t->has_peak; t = t->partner) {
            t->has_peak = true;
            unread[count++] = t;
        }
    }
    pool_run(pool, &(pool_job){&(batch){run, unread}, count, pieces_in, find_peak});
    for (task **t = unread; t < unread + count; t++) {
        for (task *other = (*t)->partner; other != *t; other = other->partner)
            raise_peak(*t, other->peak);
        (*t)->global_scale = global_scale_of(*t, run->given->scale_rule);
    }
    free(unread);
}

/* A weight that is kept may hold anything, so NaN in it is only worth a warning. Masks hold -Inf.
 */
static void copy_piece(task *t, int64_t index, worker *by) {
    const stored_tensor *source = t->from->data;
    const int64_t at = index * COPY_BYTES, count = mxk_min(COPY_BYTES, source->bytes - at);
    uint8_t *bytes = by->buffers->values;
    if (!st_read(source->file, source->offset + at, bytes, count))
        fatal("cannot read %s", source->name);
    if (is_float_tensor(source) &&
        !kernels_of(by)->all_finite(source->dtype->ours, bytes, count * 8 / source->dtype->bits))
        t->is_not_finite = true;
    output_write(t->to.data->offset + at, bytes, count);
    progress_add(count);
}

static void quantise_piece(task *t, mxk_scale_rule rule, const piece *part,
                           const mxk_tensor *values, float *scratch) {
    const mxk_isa isa = part->context->max_isa;
    part->in->global_scale = t->global_scale;
    if (t->has_unit_scale) rule = MXK_SCALE_MSE; /* the others leave out the subnormal scales */
    merge_error(&t->error, t->to.encoding == PACKED
                               ? encode_blocks(part, rule, values, scratch, isa)
                               : encode_rows(part, values, scratch, isa));
    write_codes(part);
}

/* f16's largest value, 65504, can be quantised to 65536, and that goes back to the largest. */
static void fit_into_f16(const task *t, const mxk_tensor *values, const worker *by) {
    const float peak = mxk_f32_from_bits(
        (uint32_t)kernels_of(by)->finite_peak(values->dtype, values->data, values->shape[0]));
    if (peak > (values->dtype == MXK_F32 ? 65536.0F : 65504.0F))
        fatal("%s has values too large for f16; use --dtype bf16 or f32", t->from->name);
    float *wide = values->data;
    for (int64_t i = 0; peak > 65504 && i < values->shape[0]; i++)
        if (isfinite(wide[i])) wide[i] = mxk_clamp(wide[i], -65504, 65504);
}

static void decode_piece(task *t, const piece *part, mxk_tensor values, worker *by) {
    const mxk_dtype dtype = t->to.data->dtype->ours;
    if (values.dtype != dtype) {
        if (dtype == MXK_F16) fit_into_f16(t, &values, by);
        convert_values(&by->context, &values, dtype, by->buffers[1].values);
        values = mxk_vector(by->buffers[1].values, dtype, part->count);
    }
    if (!kernels_of(by)->all_finite(dtype, values.data, part->count)) t->is_not_finite = true;
    write_values(part, &values);
}

static void convert_piece(void *state, size_t item, int64_t index, worker *by) {
    const batch *work = state;
    task *t = work->tasks[item];
    if (t->action == COPIED) {
        copy_piece(t, index, by);
        return;
    }
    piece part = piece_of(t->from, t->from, &t->to, index, by);
    const mxk_tensor values =
        read_values(&part, t->to.data->dtype->ours == MXK_BF16 ? MXK_BF16 : MXK_F32);
    part.of = &t->to;
    if (t->action == QUANTISED)
        quantise_piece(t, work->run->given->scale_rule, &part, &values,
                       (float *)by->buffers[1].values);
    else
        decode_piece(t, &part, values, by);
    progress_add((int64_t)((double)stored_bytes(t->from) * (double)part.count /
                           (double)elements_of(t->from)));
}

void write_shard(conversion *run, const output_shard *shard, const worker_pool *pool) {
    output_write(0, shard->header.bytes, shard->header.length);
    find_global_scales(run, shard, pool);
    pool_run(pool,
             &(pool_job){&(batch){run, shard->tasks}, shard->task_count, pieces_in, convert_piece});
}
