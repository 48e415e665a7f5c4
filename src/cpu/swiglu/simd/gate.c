#include "cpu/tier.h"
#include "cpu/vec/lanes.h"
#include "cpu/vec/pairs.h"

MXK_INLINE vecf if_above(vecf a, vecf b, vecf yes, vecf no) {
    return as_floats(choose((vec)(a > b), as_bits(yes), as_bits(no)));
}

#include "formats/gating_lanes.h"

/* A run goes a STRETCH at a time, through two loops. One long chain of operations would leave the
 * CPU too few to choose from, and measured a fifth slower. */
enum { STEP = 2 * PAIR, STRETCH = 256 };

/* Calls function(kind, ...) with a constant first argument. */
#define WITH_ACTIVATION(kind, function, ...)                                      \
    ((kind) == MXK_ACTIVATION_SILU   ? function(MXK_ACTIVATION_SILU, __VA_ARGS__) \
     : (kind) == MXK_ACTIVATION_GELU ? function(MXK_ACTIVATION_GELU, __VA_ARGS__) \
                                     : function(MXK_ACTIVATION_GELU_TANH, __VA_ARGS__))

typedef struct operands {
    pair gate, up;
} operands;

/* The even or the odd elements of two pairs, as a pair. */
MXK_INLINE pair every_other(mxk_dtype dtype, pair p, pair q, bool odd) {
    if (dtype != MXK_BF16)
        return (pair){alternate_lanes(p.a, p.b, odd), alternate_lanes(q.a, q.b, odd)};
    const vecf first = odd ? p.b : p.a, second = odd ? q.b : q.a;
    return (pair){alternate_lanes(first, second, false), alternate_lanes(first, second, true)};
}

MXK_INLINE operands load_operands(mxk_dtype dtype, const mxk_gate_run *run, int64_t at, int left) {
    if (!run->interleaved)
        return (operands){load_pair(dtype, false, run->gate, at, left),
                          load_pair(dtype, false, run->up, at, left)};
    const bool gate_first = run->gate < run->up;
    const uint8_t *both_operands = gate_first ? run->gate : run->up;
    const pair p = load_pair(dtype, false, both_operands, 2 * at, 2 * left),
               q = load_pair(dtype, false, both_operands, 2 * at + PAIR, 2 * left - PAIR);
    const pair even = every_other(dtype, p, q, false), odd = every_other(dtype, p, q, true);
    return gate_first ? (operands){even, odd} : (operands){odd, even};
}

MXK_INLINE void prefetch_operands(mxk_dtype dtype, const mxk_gate_run *run, int64_t at, int count) {
    const int size = mxk_float_bytes(dtype);
    const int64_t offset = (at * size << run->interleaved) + run->next;
    prefetch(run->gate, offset, count * size);
    prefetch(run->up, run->interleaved ? offset + (int64_t)count * size : offset, count * size);
}

MXK_INLINE void store_pair(mxk_dtype dtype, uint8_t *array, int64_t at, pair values, int left,
                           store_mode mode) {
    const packed rounded[2] = {pack_pair(dtype, canonical(values))};
    store_packed(dtype, array, at, rounded, left, mode);
}

/* What the first loop leaves for the second. */
typedef struct stretch {
    pair gates[STRETCH / PAIR], powers[STRETCH / PAIR];
} stretch;

/* The first loop, over whole pairs. Returns whether their gates were plain, as it has assumed. */
MXK_INLINE bool begin_stretch(mxk_activation kind, mxk_dtype dtype, const mxk_gate_recipe *recipe,
                              const mxk_gate_run *run, int64_t first, int64_t count,
                              stretch *kept) {
    vec squares = splat32(0);
    for (int64_t at = 0; at < count; at += STEP) {
        prefetch_operands(dtype, run, first + at, STEP);
        UNROLLED
        for (int64_t i = at / PAIR, end = i + 2; i < end; i++) {
            pair gate = load_operands(dtype, run, first + i * PAIR, PAIR).gate;
            if (recipe->adjusts)
                gate = (pair){limit_gate(recipe, gate.a), limit_gate(recipe, gate.b)};
            kept->gates[i] = gate;
            kept->powers[i] = (pair){begin_activation(kind, dtype, false, recipe, gate.a).power,
                                     begin_activation(kind, dtype, false, recipe, gate.b).power};
            /* As unsigned halves, which keeps a NaN, and errs only upward. */
            squares = max_u16(squares, as_bits(mul_add(gate.a, gate.a, gate.b * gate.b)));
        }
    }
    return !any_bit(~(vec)(as_floats(squares) <= splatf(recipe->plain * recipe->plain)));
}

typedef struct midways {
    midway a, b;
} midways;

MXK_INLINE midways resume(const stretch *kept, int64_t at) {
    const pair gate = kept->gates[at / PAIR], power = kept->powers[at / PAIR];
    const vecf one = splatf(1);
    return (midways){{gate.a, gate.a, power.a, {one, one}}, {gate.b, gate.b, power.b, {one, one}}};
}

MXK_INLINE midways begin_with_care(mxk_activation kind, mxk_dtype dtype,
                                   const mxk_gate_recipe *recipe, pair gate) {
    return (midways){begin_activation(kind, dtype, true, recipe, limit_gate(recipe, gate.a)),
                     begin_activation(kind, dtype, true, recipe, limit_gate(recipe, gate.b))};
}

/* The forward pass. */

MXK_INLINE pair gated_pair(mxk_activation kind, const mxk_gate_recipe *recipe, midways m, pair up) {
    if (recipe->adjusts) up = (pair){adjust_up(recipe, up.a), adjust_up(recipe, up.b)};
    return (pair){gated(kind, &m.a, up.a), gated(kind, &m.b, up.b)};
}

MXK_INLINE void gate_carefully(mxk_dtype dtype, const mxk_gate_recipe *recipe,
                               const mxk_gate_run *run, int64_t at, int64_t end, uint8_t *out) {
    for (; at < end; at += PAIR) {
        const int left = (int)mxk_min(end - at, PAIR);
        const operands in = load_operands(dtype, run, at, left);
        const midways m = begin_with_care(recipe->activation, dtype, recipe, in.gate);
        store_pair(dtype, out, at, gated_pair(recipe->activation, recipe, m, in.up), left,
                   STORE_CACHED);
    }
}

static MXK_NOINLINE void gate_with_care(const mxk_gate_recipe *recipe, const mxk_gate_run *run,
                                        int64_t begin, int64_t end, uint8_t *out) {
    WITH_DTYPE(recipe->dtype, gate_carefully, recipe, run, begin, end, out);
}

/* Returns whether the results were finite. A NaN among them is whichever NaN it is. */
MXK_INLINE bool end_stretch(mxk_activation kind, mxk_dtype dtype, const mxk_gate_recipe *recipe,
                            const mxk_gate_run *run, int64_t first, int64_t count,
                            const stretch *kept, uint8_t *out, store_mode mode) {
    vecf total = splatf(0);
    for (int64_t step = 0; step < count; step += STEP) {
        packed rounded[2];
        UNROLLED
        for (int64_t i = 0, at = step; i < 2; i++, at += PAIR) {
            const pair y = gated_pair(kind, recipe, resume(kept, at),
                                      load_operands(dtype, run, first + at, PAIR).up);
            total += y.a + y.b;
            rounded[i] = pack_pair(dtype, y);
        }
        store_packed(dtype, out, first + step, rounded, STEP, mode);
    }
    return !any_bit(as_bits(total * splatf(0)) & splat32(MXK_F32_MAGNITUDE));
}

/* A simple run has dense operands, no limit and no bias. The structs are copies, so that no store
 * can change them and their fields stay in registers. */
MXK_INLINE bool gate_as(mxk_activation kind, mxk_dtype dtype, bool is_simple,
                        const mxk_gate_recipe *shared, const mxk_gate_run *given, uint8_t *out) {
    mxk_gate_recipe recipe = *shared;
    mxk_gate_run run = *given;
    if (is_simple) run.interleaved = recipe.adjusts = false;
    const int64_t whole = mxk_round_down(run.count, STEP);
    const store_mode mode = store_mode_for(out, VEC_BYTES, run.stream);
    bool is_finite = whole == run.count;
    stretch kept;
    for (int64_t at = 0; at < whole; at += STRETCH) {
        const int64_t count = mxk_min(whole - at, STRETCH);
        if (begin_stretch(kind, dtype, &recipe, &run, at, count, &kept) &&
            end_stretch(kind, dtype, &recipe, &run, at, count, &kept, out, mode))
            continue;
        gate_with_care(shared, given, at, at + count, out);
        is_finite = false;
    }
    if (whole < run.count) gate_with_care(shared, given, whole, run.count, out);
    return is_finite;
}

MXK_INLINE bool gate_in(mxk_dtype dtype, const mxk_gate_recipe *recipe, const mxk_gate_run *run,
                        uint8_t *out) {
    if (dtype == MXK_BF16 && !recipe->adjusts && !run->interleaved)
        return WITH_ACTIVATION(recipe->activation, gate_as, dtype, true, recipe, run, out);
    return WITH_ACTIVATION(recipe->activation, gate_as, dtype, false, recipe, run, out);
}

static bool gate(const mxk_gate_recipe *recipe, const mxk_gate_run *run, uint8_t *out) {
    return WITH_DTYPE(recipe->dtype, gate_in, recipe, run, out);
}

/* The backward pass. */

/* The elements of two vectors, in turn. */
MXK_INLINE void store_in_turn(int size, uint8_t *array, int64_t offset, vec even, vec odd,
                              int bytes) {
    const vec low = zip(even, odd, size, false), high = zip(even, odd, size, true);
    store_bounded(array, offset, zip_sixteens(low, high, false), bytes, STORE_CACHED);
    store_bounded(array, offset + VEC_BYTES, zip_sixteens(low, high, true), bytes - VEC_BYTES,
                  STORE_CACHED);
}

MXK_INLINE void store_interleaved(mxk_dtype dtype, uint8_t *array, int64_t at, pair even, pair odd,
                                  int left) {
    const int size = mxk_float_bytes(dtype), bytes = 2 * size * left;
    const packed p = pack_pair(dtype, canonical(even)), q = pack_pair(dtype, canonical(odd));
    store_in_turn(size, array, 2 * at * size, p.first, q.first, bytes);
    if (dtype == MXK_F32)
        store_in_turn(size, array, 2 * (at * size + VEC_BYTES), p.second, q.second,
                      bytes - 2 * VEC_BYTES);
}

typedef struct gradients {
    const uint8_t *of_out;
    uint8_t *of_gate, *of_up;
    store_mode mode;
} gradients;

/* Without `kept`, it takes care. */
MXK_INLINE void differentiate_pair(mxk_activation kind, mxk_dtype dtype,
                                   const mxk_gate_recipe *recipe, const mxk_gate_run *run,
                                   const gradients *to, int64_t at, int left, const stretch *kept) {
    operands own = load_operands(dtype, run, at, left);
    const midways m =
        kept ? resume(kept, at % STRETCH) : begin_with_care(kind, dtype, recipe, own.gate);
    const pair g = load_pair(dtype, false, to->of_out, at, left);
    differentiate(kind, recipe, &m.a, g.a, &own.gate.a, &own.up.a);
    differentiate(kind, recipe, &m.b, g.b, &own.gate.b, &own.up.b);
    if (!run->interleaved) {
        store_pair(dtype, to->of_gate, at, own.gate, left, to->mode);
        store_pair(dtype, to->of_up, at, own.up, left, to->mode);
    } else if (to->of_gate < to->of_up) {
        store_interleaved(dtype, to->of_gate, at, own.gate, own.up, left);
    } else {
        store_interleaved(dtype, to->of_up, at, own.up, own.gate, left);
    }
}

MXK_INLINE void differentiate_carefully(mxk_dtype dtype, const mxk_gate_recipe *recipe,
                                        const mxk_gate_run *run, const gradients *to, int64_t at,
                                        int64_t end) {
    for (; at < end; at += PAIR)
        differentiate_pair(recipe->activation, dtype, recipe, run, to, at,
                           (int)mxk_min(end - at, PAIR), NULL);
}

/* Returns whether it could. */
MXK_INLINE bool differentiate_stretch(mxk_activation kind, mxk_dtype dtype,
                                      const mxk_gate_recipe recipe, const mxk_gate_run run,
                                      const gradients to, int64_t first, int64_t count) {
    stretch kept;
    if (!begin_stretch(kind, dtype, &recipe, &run, first, count, &kept)) return false;
    for (int64_t at = first; at < first + count; at += PAIR) {
        mxk_prefetch(to.of_out, at * mxk_float_bytes(dtype) + MXK_PREFETCH_BYTES / 4);
        differentiate_pair(kind, dtype, &recipe, &run, &to, at, PAIR, &kept);
    }
    return true;
}

MXK_INLINE bool differentiate_in(mxk_dtype dtype, const mxk_gate_recipe *recipe,
                                 const mxk_gate_run *run, const gradients *to, int64_t first,
                                 int64_t count) {
    return WITH_ACTIVATION(recipe->activation, differentiate_stretch, dtype, *recipe, *run, *to,
                           first, count);
}

static void gate_grad(const mxk_gate_recipe *recipe, const mxk_gate_run *run,
                      const uint8_t *out_grad, uint8_t *of_gate, uint8_t *of_up) {
    const uintptr_t either = (uintptr_t)of_gate | (uintptr_t)of_up;
    const gradients to = {out_grad, of_gate, of_up,
                          store_mode_for((const uint8_t *)either, VEC_BYTES, run->stream)};
    for (int64_t at = 0; at < run->count; at += STRETCH) {
        const int64_t end = mxk_min(at + STRETCH, run->count),
                      whole = mxk_round_down(end - at, STEP);
        const int64_t done =
            WITH_DTYPE(recipe->dtype, differentiate_in, recipe, run, &to, at, whole) ? whole : 0;
        WITH_DTYPE(recipe->dtype, differentiate_carefully, recipe, run, &to, at + done, end);
    }
}

void TIER(mxk_install_swiglu)(mxk_microkernels *table) {
    table->gate = gate;
    table->gate_grad = gate_grad;
}
