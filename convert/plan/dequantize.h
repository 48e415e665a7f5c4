/* Plans a plain model from a quantised one. */
#ifndef MXKIT_CONVERT_DEQUANTIZE_H
#define MXKIT_CONVERT_DEQUANTIZE_H

#include "plan/conversion.h"

void plan_dequantising(conversion *run);

#endif
