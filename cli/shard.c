#include "shard.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cpu/microkernels.h"
#include "output_file.h"
#include "progress.h"

/* Some tasks, as a crew's items. */
typedef struct batch {
    const conversion *run;
    task *const *tasks;
} batch;

enum { COPY_BYTES = 512 * 1024 };

static int64_t pieces_in(void *state, size_t item) {
    const task *t = ((const batch *)state)->tasks[item];
    return t->fate == COPIED ? mxk_div_up(t->from->data->bytes, COPY_BYTES)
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

/* Gives each task of the shard the global scale of its ring, whose members may lie in any shard. */
static void find_global_scales(const conversion *run, const output_shard *shard,
                               const crew *hired) {
    task **unread = require_memory(calloc(run->weights.count + 1, sizeof(task *)));
    size_t count = 0;
    for (size_t i = 0; i < shard->task_count; i++) {
        for (task *t = shard->tasks[i]; t->to.global_scale && !t->has_peak; t = t->partner) {
            t->has_peak = true;
            unread[count++] = t;
        }
    }
    run_crew(hired, &(crew_job){&(batch){run, unread}, count, pieces_in, find_peak});
    for (task **t = unread; t < unread + count; t++) {
        for (task *other = (*t)->partner; other != *t; other = other->partner)
            raise_peak(*t, other->peak);
        (*t)->global_scale = mxk_global_scale_for(mxk_f32_from_bits((uint32_t)(*t)->peak), true,
                                                  run->given->scale_rule == MXK_SCALE_MSE);
    }
    free(unread);
}

/* A weight that is kept may hold anything, so NaN in it is only worth a warning. Masks hold -Inf.
 */
static void copy_piece(task *t, int64_t index, worker *by) {
    const st_tensor *source = t->from->data;
    const int64_t at = index * COPY_BYTES, count = mxk_min(COPY_BYTES, source->bytes - at);
    uint8_t *bytes = by->buffers->values;
    if (!st_read(source->file, source->offset + at, bytes, count))
        fatal("cannot read %s", source->name);
    if (st_is_float(source) &&
        !kernels_of(by)->all_finite(source->dtype->ours, bytes, count * 8 / source->dtype->bits))
        t->is_not_finite = true;
    output_write(t->to.data->offset + at, bytes, count);
    progress_add(count);
}

/* A NaN scale would silently turn its whole block into NaN. */
static void require_finite(const piece *part, int64_t at, const mxk_tensor *scales) {
    const uint8_t *bytes = scales->data;
    const uint8_t *nan =
        memchr(bytes, scales->dtype == MXK_E4M3 ? MXK_E4M3_NAN : MXK_E8M0_NAN, mxk_nbytes(scales));
    if (nan)
        fatal("%s has NaN, Inf or a value too large to scale, in row %" PRId64
              "; --ignore keeps it as it is",
              part->of->name,
              (part->first + at + (nan - bytes) * part->of->format->block) / part->of->columns);
}

/* `decoded` has room for a run, which is short enough to stay in the nearest caches. */
static void quantise_piece(task *t, mxk_scale_rule rule, const piece *part,
                           const mxk_tensor *values, float *decoded) {
    enum { RUN = 32 * 1024 };
    mxk_tensor global, codes, scales;
    part->in->global_scale = t->global_scale;
    const mxk_mx_params decoding = decoding_params(part, &global);
    mxk_mx_params params = decoding;
    /* A search takes a multiplier. The last place of the reciprocal cannot matter to it. */
    const mxk_tensor reciprocal =
        mxk_vector(&(float){fmaxf(1 / t->global_scale, FLT_MIN)}, MXK_F32, 1);
    if (!decoding.global_scale) {
        params.scale_rule = rule;
    } else if (rule == MXK_SCALE_MSE) {
        params.scale_rule = MXK_SCALE_NVFP4_MSE;
        params.global_scale = &reciprocal;
    }

    error_sum error = {0};
    for (int64_t at = 0; at < part->count; at += RUN) {
        const int64_t count = mxk_min(RUN, part->count - at);
        const mxk_tensor x = mxk_vector(
            (uint8_t *)values->data + at * mxk_float_bytes(values->dtype), values->dtype, count);
        const mxk_tensor out = mxk_vector(decoded, MXK_F32, count);
        view_codes(part, at, count, &codes, &scales);
        require_ok(mxk_mx_quantize(part->context, &x, &params, &codes, &scales));
        require_finite(part, at, &scales);
        require_ok(mxk_mx_dequantize(part->context, &codes, &scales, &decoding, &out));
        add_error(&error, part->context->max_isa, &x, decoded);
    }
    merge_error(&t->error, error);
    write_codes(part);
}

/* No format has an Inf of its own, so one in f16 is an overflow. */
static bool has_inf(const mxk_tensor *halves) {
    const uint16_t *bits = halves->data;
    uint16_t found = 0;
    for (int64_t i = 0; i < halves->shape[0]; i++) found |= (bits[i] & 0x7FFF) == 0x7C00;
    return found;
}

static void decode_piece(task *t, const piece *part, mxk_tensor values, worker *by) {
    const mxk_dtype dtype = t->to.data->dtype->ours;
    const bool may_overflow = t->from->encoding != PLAIN || values.dtype != dtype;
    if (values.dtype != dtype) {
        convert_values(&by->context, &values, dtype, by->buffers[1].values);
        values = mxk_vector(by->buffers[1].values, dtype, part->count);
    }
    if (!kernels_of(by)->all_finite(dtype, values.data, part->count)) {
        if (may_overflow && dtype == MXK_F16 && has_inf(&values))
            fatal("%s has values too large for f16; use --dtype bf16 or f32", t->from->name);
        t->is_not_finite = true;
    }
    write_values(part, &values);
}

static void convert_piece(void *state, size_t item, int64_t index, worker *by) {
    const batch *work = state;
    task *t = work->tasks[item];
    if (t->fate == COPIED) {
        copy_piece(t, index, by);
        return;
    }
    piece part = piece_of(t->from, t->from, &t->to, index, by);
    const mxk_tensor values = read_values(&part, t->to.data->dtype->ours);
    part.of = &t->to;
    if (t->fate == QUANTISED)
        quantise_piece(t, work->run->given->scale_rule, &part, &values,
                       (float *)by->buffers[1].values);
    else
        decode_piece(t, &part, values, by);
    progress_add((int64_t)((double)stored_bytes(t->from) * (double)part.count /
                           (double)elements_of(t->from)));
}

void write_shard(conversion *run, const output_shard *shard, const crew *hired) {
    output_write(0, shard->header.bytes, shard->header.length);
    find_global_scales(run, shard, hired);
    run_crew(hired,
             &(crew_job){&(batch){run, shard->tasks}, shard->task_count, pieces_in, convert_piece});
}
