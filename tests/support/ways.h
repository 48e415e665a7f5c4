/* The ways of making a call, which must all give the same result. */
#ifndef MXKIT_TESTS_WAYS_H
#define MXKIT_TESTS_WAYS_H

#include "test.h"

#define IN mxk_arg_input
#define OUT mxk_arg_output
#define INT mxk_arg_int
#define FLOAT mxk_arg_float
#define STRING mxk_arg_string

/* Stands for the two arguments `args` and `count`. */
#define ARGS(...) \
    (mxk_arg[]){__VA_ARGS__}, (int)(sizeof((mxk_arg[]){__VA_ARGS__}) / sizeof(mxk_arg))

/* A plan, made from copies of the views that have no data and are gone when it runs. */
mxk_status call_by_plan(const mxk_context *context, const char *op, const mxk_arg *args, int count);

/* That or mxk_call, at random. */
mxk_status call_by_name(const mxk_context *context, const char *op, const mxk_arg *args, int count);

/* Each is the direct call, or at random the same by name. */
typedef mxk_status norm_fn(const mxk_context *context, const mxk_tensor *x,
                           const mxk_norm_params *params, const mxk_tensor *out);
mxk_status any_way_norm(norm_fn *norm, const mxk_context *context, const mxk_tensor *x,
                        const mxk_norm_params *params, const mxk_tensor *out);
mxk_status any_way_quantize(const mxk_context *context, const mxk_tensor *x,
                            const mxk_mx_params *params, const mxk_tensor *data,
                            const mxk_tensor *scales);
mxk_status any_way_dequantize(const mxk_context *context, const mxk_tensor *data,
                              const mxk_tensor *scales, const mxk_mx_params *params,
                              const mxk_tensor *out);
mxk_status any_way_put(const mxk_context *context, const mxk_tensor *arr, const mxk_tensor *indices,
                       const mxk_tensor *values, const mxk_put_params *params,
                       const mxk_tensor *out);
mxk_status any_way_take(const mxk_context *context, const mxk_tensor *arr,
                        const mxk_tensor *indices, const mxk_take_params *params,
                        const mxk_tensor *out);

/* It has no direct call. Of `params`, it takes what forms the sum. */
mxk_status residual_add(const mxk_context *context, const mxk_tensor *x,
                        const mxk_norm_params *params, const mxk_tensor *out);

#endif
