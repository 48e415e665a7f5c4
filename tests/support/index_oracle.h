/* Puts and takes as docs/indexing.md words them: one position at a time, in doubles or 128-bit
 * integers. Nothing is shared with the library but the public types. */
#ifndef MXKIT_TESTS_INDEX_ORACLE_H
#define MXKIT_TESTS_INDEX_ORACLE_H

#include <mxkit/mxkit.h>

/* `out` is contiguous, and for a put already holds arr. The inputs are valid, with any strides. */
void oracle_put(const mxk_tensor *indices, const mxk_tensor *values, const mxk_put_params *params,
                const mxk_tensor *out);
/* With another library's arithmetic, as docs/migrating.md words it. */
typedef enum oracle_dialect { ORACLE_NATIVE, ORACLE_TORCH, ORACLE_PADDLE } oracle_dialect;
void oracle_put_as(oracle_dialect dialect, const mxk_tensor *indices, const mxk_tensor *values,
                   const mxk_put_params *params, const mxk_tensor *out);

void oracle_take(const mxk_tensor *arr, const mxk_tensor *indices, const mxk_take_params *params,
                 const mxk_tensor *out);
void oracle_broadcast(const mxk_tensor *x, const mxk_tensor *out);

/* Element `index` of a flat array of any dtype that has arithmetic. */
void oracle_store_number(mxk_dtype dtype, void *array, int64_t index, double value);

#endif
