/* SwiGLU, one element at a time. */
#include "cpu/scalar.h"

#include "formats/gating_element.h"

static bool gate(const mxk_gate_recipe *recipe, const mxk_gate_run *run, uint8_t *out) {
    const mxk_dtype dtype = recipe->dtype;
    for (int64_t i = 0; i < run->count; i++) {
        const int64_t at = i << run->interleaved;
        const float y = mxk_gated(recipe, true, mxk_load_float(dtype, run->gate, at),
                                  mxk_load_float(dtype, run->up, at));
        mxk_store_float(dtype, out, i, mxk_canonical(y));
    }
    return false;
}

static void gate_grad(const mxk_gate_recipe *recipe, const mxk_gate_run *run,
                      const uint8_t *out_grad, uint8_t *of_gate, uint8_t *of_up) {
    const mxk_dtype dtype = recipe->dtype;
    for (int64_t i = 0; i < run->count; i++) {
        const int64_t at = i << run->interleaved;
        float a = mxk_load_float(dtype, run->gate, at), b = mxk_load_float(dtype, run->up, at);
        mxk_gated_grad(recipe, true, mxk_load_float(dtype, out_grad, i), &a, &b);
        mxk_store_float(dtype, of_gate, at, mxk_canonical(a));
        mxk_store_float(dtype, of_up, at, mxk_canonical(b));
    }
}

void mxk_install_scalar_swiglu(mxk_microkernels *table) {
    table->gate = gate;
    table->gate_grad = gate_grad;
}
