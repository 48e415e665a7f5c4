#include "cpu/simd/tier.h"

void TIER(mxk_install)(mxk_microkernels *table) {
    TIER(mxk_install_transpose)(table);
    TIER(mxk_install_quantize)(table);
    TIER(mxk_install_dequantize)(table);
    table->mx_isa = TIER_ISA;
}
