/* Groups an input's codes with their scales, by the names that compressed-tensors and FP8 releases
 * give them. */
#ifndef MXKIT_CONVERT_SOURCE_WEIGHTS_H
#define MXKIT_CONVERT_SOURCE_WEIGHTS_H

#include "model/weights.h"

weight_list find_weights(const model *from);

#endif
