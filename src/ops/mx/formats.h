/* The table of stored formats. A row says how a tensor is decoded. */
#ifndef MXKIT_OPS_MX_FORMATS_H
#define MXKIT_OPS_MX_FORMATS_H

#include <mxkit/mx_tensor.h>

#include "core/slot.h"

/* How a block's scale byte becomes its multiplier. */
typedef enum mxk_scale_kind {
    MXK_POWER_OF_TWO, /* E8M0 */
    MXK_E4M3_ALONE,   /* with no global scale */
    MXK_E4M3_TIMES_GLOBAL,
    MXK_E4M3_OVER_GLOBAL,
} mxk_scale_kind;

static inline bool mxk_has_global_scale(mxk_scale_kind kind) {
    return kind == MXK_E4M3_TIMES_GLOBAL || kind == MXK_E4M3_OVER_GLOBAL;
}

static inline mxk_dtype mxk_scale_dtype(mxk_scale_kind kind) {
    return kind == MXK_POWER_OF_TWO ? MXK_E8M0 : MXK_E4M3;
}

typedef struct mxk_format_row {
    const char *name;
    mxk_dtype element;
    int block_size; /* the usual one */
    mxk_scale_kind scales;
} mxk_format_row;

/* By mxk_format. Row 0 is empty. */
extern const mxk_format_row mxk_formats[];
extern const int mxk_last_format;

/* The format of that element under those scales, or 0 if there is none. */
mxk_format mxk_find_format(mxk_dtype element, mxk_scale_kind scales);

extern const mxk_choices mxk_format_choices;

#endif
