/* What both passes of SwiGLU share. y is seen as rows of its last dimension, and a thread takes a
 * run of one. The arithmetic is the CPU's, and so are the bits. */
#ifndef MXKIT_CUDA_SWIGLU_CUH
#define MXKIT_CUDA_SWIGLU_CUH

#include "cuda/mx_quantize.cuh"

extern "C" {
#include "formats/gating_element.h"
}

enum { GATE, UP };

/* Both operands, or their gradients, in the shape of y. */
struct operand_views {
    view of[2];
    /* If they take turns in the whole packs of this, it has data, and they move through it. */
    view interleaved;
    bool gate_first;
};

inline operand_views views_of(const mxk_gating &gating, const mxk_tensor *x, const mxk_tensor *up) {
    const int last = x->rank - 1;
    mxk_tensor halves[2];
    mxk_split_operands(&gating, x, up, halves);
    const view whole = view_of(x, last);
    const bool moves_whole = gating.interleaved && gating.split_axis == last && whole.has_packs &&
                             x->shape[last] % RUN == 0;
    return {{view_of(&halves[GATE], last), view_of(&halves[UP], last)},
            moves_whole ? whole : view{},
            gating.gate_first != 0};
}

struct gating_arguments {
    mxk_gate_recipe recipe;
    operand_views operands;
    int64_t width, runs_across, runs;
};

/* `y` gives the shape, which is not empty. */
inline gating_arguments arguments_of(const mxk_gating &gating, const mxk_tensor *x,
                                     const mxk_tensor *up, const mxk_tensor *y) {
    const int64_t width = y->shape[y->rank - 1], across = mxk_div_up(width, RUN);
    return {mxk_gate_recipe_for(&gating, x->dtype), views_of(gating, x, up), width, across,
            mxk_numel(y) / width * across};
}

template <class Body> mxk_status with_activation(const mxk_gate_recipe &recipe, Body body) {
    return with<MXK_ACTIVATION_SILU, MXK_ACTIVATION_GELU, MXK_ACTIVATION_GELU_TANH>(
        recipe.activation, body);
}

inline bool is_plain(const operand_views &views) {
    return is_plain(views.of[GATE]) && is_plain(views.of[UP]);
}

/* Llama's: SiLU of 16 bits with no limit or bias, on plain rows of whole runs. Kernels have that as
 * USUAL, which takes a third of their instructions away. Their other views must be plain too. */
inline bool is_usual(const gating_arguments &a) {
    return a.recipe.dtype != MXK_F32 && a.recipe.activation == MXK_ACTIVATION_SILU &&
           !a.recipe.adjusts && is_plain(a.operands) && a.width % RUN == 0 && a.runs <= INT32_MAX;
}

/* Calls body(place, i) on each pack of this thread's run. */
template <bool USUAL, class Body> DEVICE void each_pack(const gating_arguments &a, Body body) {
    using index = std::conditional_t<USUAL, uint32_t, int64_t>;
    const index line = index(thread_number()) / index(a.runs_across);
    const int64_t first = int64_t(index(thread_number()) - line * index(a.runs_across)) * RUN;
    if (thread_number() >= a.runs) return;
    const int count = USUAL ? RUN : int(mxk_min(RUN, a.width - first));
    UNROLLED
    for (int i = 0, at = 0; i < RUN_PACKS; i++, at += PACK)
        if (at < count) body(place{line, first + at, count - at < PACK ? count - at : PACK}, i);
}

template <mxk_dtype T> struct operands { pack<T> of[2]; };

/* The low halves of two words, or their high halves. */
DEVICE uint32_t join_halves(uint32_t low, uint32_t high, bool odd) {
    return __byte_perm(low, high, odd ? 0x7632 : 0x5410);
}

template <mxk_dtype T, bool USUAL>
DEVICE operands<T> load_operands(const operand_views &views, place at) {
    if (USUAL || !views.interleaved.data)
        return {{load<T, USUAL>(views.of[GATE], at), load<T, USUAL>(views.of[UP], at)}};
    constexpr int WORDS = pack<T>::WORDS;
    const int64_t start = start_of<false>(views.interleaved, {at.line, 2 * at.column, PACK});
    const pack<T> mixed[2] = {load_pack<T>(views.interleaved.data, start),
                              load_pack<T>(views.interleaved.data, start + PACK)};
    operands<T> own;
    UNROLLED
    for (int i = 0; i < 2 * WORDS; i++) {
        const int word = i % WORDS * 2;
        const uint32_t *two = &mixed[word / WORDS].words[word % WORDS];
        const bool odd = (i / WORDS == UP) == views.gate_first;
        own.of[i / WORDS].words[i % WORDS] =
            T == MXK_F32 ? (odd ? two[1] : two[0]) : join_halves(two[0], two[1], odd);
    }
    return own;
}

template <mxk_dtype T, bool USUAL>
DEVICE void store_operands(const operand_views &views, place at, const operands<T> &own) {
    if (USUAL || !views.interleaved.data) {
        store<T, USUAL>(views.of[GATE], at, own.of[GATE]);
        return store<T, USUAL>(views.of[UP], at, own.of[UP]);
    }
    constexpr int WORDS = pack<T>::WORDS;
    pack<T> mixed[2];
    UNROLLED
    for (int i = 0; i < 2 * WORDS; i++) {
        const uint32_t gate = own.of[GATE].words[i / 2], up = own.of[UP].words[i / 2];
        const uint32_t even = views.gate_first ? gate : up, odd = views.gate_first ? up : gate;
        mixed[i / WORDS].words[i % WORDS] =
            T == MXK_F32 ? (i % 2 ? odd : even) : join_halves(even, odd, i % 2);
    }
    const int64_t start = start_of<false>(views.interleaved, {at.line, 2 * at.column, PACK});
    store_pack(views.interleaved.data, start, mixed[0]);
    store_pack(views.interleaved.data, start + PACK, mixed[1]);
}

/* With constants where a kernel has them. */
template <mxk_dtype T, mxk_activation KIND, bool USUAL>
DEVICE mxk_gate_recipe recipe_for(mxk_gate_recipe recipe) {
    recipe.dtype = T, recipe.activation = KIND;
    if (USUAL) recipe.adjusts = false;
    return recipe;
}

template <mxk_dtype T>
DEVICE bool needs_care(const mxk_gate_recipe &recipe, const operands<T> &own) {
    return peak_of<T, 1>({own.of[GATE]}) > peak_of(recipe.plain);
}

#endif
