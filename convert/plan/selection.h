/* Decides which weights are quantised, from the headers alone. */
#ifndef MXKIT_CONVERT_SELECTION_H
#define MXKIT_CONVERT_SELECTION_H

#include "plan/conversion.h"

/* Makes the tasks, and gives a reason to each that is kept. False if that is all of them. */
bool select_weights(conversion *run);

_Noreturn void refuse_empty_selection(const conversion *run);

#endif
