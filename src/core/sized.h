/* Public structs that start with their own size, so that fields can be appended for ever.
 *
 * A new field must mean "as before" when it is zero, and must leave no padding at the end. */
#ifndef MXKIT_CORE_SIZED_H
#define MXKIT_CORE_SIZED_H

#include <stddef.h>

#include <mxkit/status.h>

/* The size that `type` had when `field` was its last. */
#define MXK_SIZE_THROUGH(type, field) \
    (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

typedef struct mxk_sized_type {
    const char *initialiser; /* the macro to recommend */
    size_t first_size;       /* in the first release */
    size_t size;             /* today */
} mxk_sized_type;

/* Copies a caller's struct to today's. Fields that the caller lacks become zero, and fields that
 * this version lacks must be zero. */
mxk_status mxk_sized_read(const mxk_sized_type *type, const char *name, const void *theirs,
                          void *ours);

/* Copies the fields that both have to the caller's struct, which keeps its size. */
mxk_status mxk_sized_write(const mxk_sized_type *type, const char *name, const void *ours,
                           void *theirs);

#endif
