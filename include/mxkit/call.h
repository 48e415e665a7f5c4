/* Calls by name, with named arguments in any order. A name is one of mxkit's own ops, such as
 * "rms_norm", or another library's, such as "paddle.put_along_axis" or "onnx.ScatterElements",
 * which is mapped onto ours and gives that library's results. mxkit/ops.h and `mxkit info` list
 * the ops and their slots, and docs/migrating.md says what differs from each library.
 *
 *   const mxk_arg args[] = {mxk_arg_input("self", &x), mxk_arg_int("dim", 0),
 *                           mxk_arg_input("index", &index), mxk_arg_output("out", &out)};
 *   mxk_call_infer("torch.gather", args, 4);
 *   out.data = malloc(mxk_nbytes(&out));
 *   mxk_call(NULL, "torch.gather", args, 4);
 */
#ifndef MXKIT_CALL_H
#define MXKIT_CALL_H

#include <mxkit/context.h>
#include <mxkit/export.h>
#include <mxkit/status.h>
#include <mxkit/tensor.h>

/* The most tensors in a list. */
#define MXK_MAX_LIST 1024

typedef enum mxk_arg_type {
    MXK_ARG_INPUT = 1,
    MXK_ARG_OUTPUT = 2,
    MXK_ARG_INT = 3, /* also a flag, as 0 or 1 */
    MXK_ARG_FLOAT = 4,
    MXK_ARG_STRING = 5,
} mxk_arg_type;

/* It owns nothing, and will never grow. A NULL tensor or string is an argument left out. */
typedef struct mxk_arg {
    const char *name;
    mxk_arg_type type;
    int32_t count; /* of tensors: 1, unless the slot takes a list */
    union {
        const mxk_tensor *input;
        mxk_tensor *output;
        int64_t integer;
        double real;
        const char *string;
    } as;
} mxk_arg;

MXK_API mxk_arg mxk_arg_input(const char *name, const mxk_tensor *tensor);
MXK_API mxk_arg mxk_arg_output(const char *name, mxk_tensor *tensor);
MXK_API mxk_arg mxk_arg_inputs(const char *name, const mxk_tensor *tensors, int count);
MXK_API mxk_arg mxk_arg_outputs(const char *name, mxk_tensor *tensors, int count);

/* An integer also serves for a float, and a whole float for an integer. A float attribute is
 * rounded to f32 before it is checked. */
MXK_API mxk_arg mxk_arg_int(const char *name, int64_t value);
MXK_API mxk_arg mxk_arg_float(const char *name, double value);
MXK_API mxk_arg mxk_arg_string(const char *name, const char *value);

/* Checks the inputs and attributes, and fills in each output's view: contiguous, with NULL data.
 * Reads no elements. An output that the op would not write, such as Paddle's residual_out with no
 * residual, becomes a view of zeros with no dtype, and the call then passes over it. */
MXK_API mxk_status mxk_call_infer(const char *op, const mxk_arg *args, int count);

/* The rules for memory are those of the op that it maps onto. It allocates only what that op would,
 * unless it is given a list of two or more tensors. */
MXK_API mxk_status mxk_call(const mxk_context *context, const char *op, const mxk_arg *args,
                            int count);

#endif
