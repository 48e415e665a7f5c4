#include "ops/mx/formats.h"

/* X(format, name, element, block size, kind of scale). An MX format has its element's name. */
#define FORMATS(X)                                                                   \
    X(MXK_FORMAT_MXFP8, "e4m3", MXK_E4M3, 32, MXK_POWER_OF_TWO)                      \
    X(MXK_FORMAT_MXFP4, "e2m1", MXK_E2M1, 32, MXK_POWER_OF_TWO)                      \
    X(MXK_FORMAT_MXFP8_E5M2, "e5m2", MXK_E5M2, 32, MXK_POWER_OF_TWO)                 \
    X(MXK_FORMAT_MXFP4_E1M2, "e1m2", MXK_E1M2, 32, MXK_POWER_OF_TWO)                 \
    X(MXK_FORMAT_MXFP6_E2M3, "e2m3", MXK_E2M3, 32, MXK_POWER_OF_TWO)                 \
    X(MXK_FORMAT_MXFP6_E3M2, "e3m2", MXK_E3M2, 32, MXK_POWER_OF_TWO)                 \
    X(MXK_FORMAT_MXINT8, "int8", MXK_I8, 32, MXK_POWER_OF_TWO)                       \
    X(MXK_FORMAT_NVFP4, "nvfp4", MXK_E2M1, 16, MXK_E4M3_TIMES_GLOBAL)                \
    X(MXK_FORMAT_NVFP4_DIVISOR, "nvfp4_divisor", MXK_E2M1, 16, MXK_E4M3_OVER_GLOBAL) \
    X(MXK_FORMAT_NVFP4_NO_GLOBAL, "nvfp4_no_global", MXK_E2M1, 16, MXK_E4M3_ALONE)
#define ALIASES(X) X(MXK_FORMAT_MXFP8, "mxfp8", -) X(MXK_FORMAT_MXFP4, "mxfp4", -)

#define ROW(format, ...) [format] = {__VA_ARGS__},
#define VALUE(format, ...) format,
#define NAME(format, name, ...) name,

const mxk_format_row mxk_formats[] = {FORMATS(ROW)};
const int mxk_last_format = MXK_COUNT(mxk_formats) - 1;

const mxk_choices mxk_format_choices = {
    .names = (const char *const[]){FORMATS(NAME) ALIASES(NAME) NULL},
    .values = (const int32_t[]){FORMATS(VALUE) ALIASES(VALUE)},
    .any_case = true,
};

mxk_format mxk_find_format(mxk_dtype element, mxk_scale_kind scales) {
    for (int format = 1; format <= mxk_last_format; format++)
        if (mxk_formats[format].element == element && mxk_formats[format].scales == scales)
            return (mxk_format)format;
    return 0;
}
