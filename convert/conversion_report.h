/* What a conversion, or a dry run of one, tells its caller at the end. */
#ifndef MXKIT_CONVERT_CONVERSION_REPORT_H
#define MXKIT_CONVERT_CONVERSION_REPORT_H

#include "entry.h"
#include "run/output.h"

void report_conversion(const entry *call, const conversion *run, const outcome *done,
                       double seconds);

#endif
