/* The puts that reduce in accumulators. */
#include "cpu/scalar.h"

MXK_INLINE void accumulate_one(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                               const mxk_hit_counts *hits, int64_t slot, const uint8_t *self,
                               const uint8_t *update) {
    if (type <= MXK_ACC_F64) {
        mxk_accumulate_float(type, reduce == MXK_REDUCE_MUL, hits, slot,
                             mxk_load_float(dtype, self, 0), mxk_load_float(dtype, update, 0));
        return;
    }
    uint8_t *accumulator = hits->accumulators + slot * mxk_accumulator_bytes(type);
    if (hits->counts[slot]++ == 0) mxk_accumulator_start(type, dtype, accumulator, self);
    mxk_accumulator_add(type, dtype, false, accumulator, update);
}

MXK_INLINE void accumulate_each(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                                bool include_self, const mxk_element_moves *moves,
                                const mxk_hit_counts hits, const int64_t *slots) {
    uint8_t identity[8];
    mxk_store_identity(dtype, reduce, identity);
    MXK_EACH_MOVE(moves, mxk_number_bytes(dtype),
                  accumulate_one(type, dtype, reduce, &hits, slots[update],
                                 include_self ? element : identity, value));
}

void mxk_scalar_accumulate(const mxk_reduction *reduction, const mxk_element_moves *moves,
                           const mxk_hit_counts *hits, const int64_t *slots) {
    MXK_WITH_ACCUMULATOR(reduction, accumulate_each, reduction->include_self, moves, *hits, slots);
}

MXK_INLINE void finish_each(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                            bool include_self, const mxk_hit_counts hits, const int64_t *slots,
                            int64_t count, uint8_t *lines) {
    for (int64_t i = 0; i < count; i++)
        mxk_accumulator_finish(type, dtype, reduce == MXK_REDUCE_MEAN,
                               hits.accumulators + slots[i] * mxk_accumulator_bytes(type),
                               hits.counts[slots[i]] + include_self,
                               lines + mxk_hits_offset(&hits, slots[i]) * mxk_number_bytes(dtype));
}

void mxk_scalar_finish_from(const mxk_reduction *reduction, const mxk_hit_counts *hits,
                            int64_t begin, uint8_t *lines) {
    int64_t slots[256];
    for (int64_t end; begin < hits->slots; begin = end) {
        end = mxk_min(begin + (int64_t)MXK_COUNT(slots), hits->slots);
        const int64_t count = mxk_hits_list(hits, begin, end, slots);
        MXK_WITH_ACCUMULATOR(reduction, finish_each, reduction->include_self, *hits, slots, count,
                             lines);
    }
}

static void finish(const mxk_reduction *reduction, const mxk_hit_counts *hits, uint8_t *lines) {
    mxk_scalar_finish_from(reduction, hits, 0, lines);
}

MXK_INLINE void fold_each(mxk_accumulator_type type, mxk_dtype dtype, mxk_reduce reduce,
                          bool include_self, const mxk_row_folds rows) {
    const int64_t size = mxk_number_bytes(dtype), bytes = mxk_accumulator_bytes(type);
    const int64_t step = rows.repeats ? 0 : size;
    uint8_t identity[8];
    mxk_store_identity(dtype, reduce, identity);
    for (int64_t r = 0, begin = rows.begin; r < rows.count; begin = rows.ends[r++]) {
        uint8_t *target = rows.target + rows.target_offsets[r] * size;
        for (int64_t i = 0; i < rows.width; i++)
            mxk_accumulator_start(type, dtype, rows.accumulators + i * bytes,
                                  include_self ? target + i * size : identity);
        for (int64_t update = begin; update < rows.ends[r]; update++) {
            const uint8_t *source = rows.source + rows.source_offsets[update] * size;
            for (int64_t i = 0; i < rows.width; i++)
                mxk_accumulator_add(type, dtype, reduce == MXK_REDUCE_MUL,
                                    rows.accumulators + i * bytes, source + i * step);
        }
        const int64_t terms = rows.ends[r] - begin + include_self;
        for (int64_t i = 0; i < rows.width; i++)
            mxk_accumulator_finish(type, dtype, reduce == MXK_REDUCE_MEAN,
                                   rows.accumulators + i * bytes, terms, target + i * size);
    }
}

void mxk_scalar_fold_rows(const mxk_reduction *reduction, const mxk_row_folds *rows) {
    MXK_WITH_ACCUMULATOR(reduction, fold_each, reduction->include_self, *rows);
}

void mxk_install_scalar_accumulate(mxk_microkernels *table) {
    table->accumulate = mxk_scalar_accumulate;
    table->finish = finish;
    table->fold_rows = mxk_scalar_fold_rows;
}
