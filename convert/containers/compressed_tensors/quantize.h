/* Plans a compressed-tensors checkpoint that both transformers and vLLM read rightly. */
#ifndef MXKIT_CONVERT_QUANTIZE_H
#define MXKIT_CONVERT_QUANTIZE_H

#include "plan/conversion.h"

void plan_quantising(conversion *run);

#endif
