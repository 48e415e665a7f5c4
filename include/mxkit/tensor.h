/* Tensor views. A view owns nothing and is passed around as a plain value. */
#ifndef MXKIT_TENSOR_H
#define MXKIT_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mxkit/export.h>

#define MXK_MAX_RANK 10

/* 0 is no dtype, so that a view left zeroed is refused. */
typedef enum mxk_dtype {
    MXK_F32 = 1,
    MXK_F16 = 2,
    MXK_BF16 = 3,
    MXK_E4M3 = 4,  /* FP8, the "fn" variant: largest value 448, no infinity */
    MXK_E5M2 = 5,  /* FP8 */
    MXK_E2M3 = 6,  /* FP6, one to a byte, in its low six bits */
    MXK_E3M2 = 7,  /* FP6, likewise */
    MXK_E2M1 = 8,  /* FP4, two to a byte: an even element offset is the low nibble */
    MXK_E1M2 = 9,  /* FP4, likewise */
    MXK_E8M0 = 10, /* a scale: byte s means 2^(s - 127), and 255 means NaN */
    MXK_I8 = 11,   /* as an MX element (MXINT8), byte n means n / 64 */
    MXK_U8 = 12,
    MXK_F64 = 13,
    MXK_I16 = 14,
    MXK_I32 = 15,
    MXK_I64 = 16,
    /* The rest are only ever moved. */
    MXK_U16 = 17,
    MXK_U32 = 18,
    MXK_U64 = 19,
    MXK_BOOL = 20, /* a byte */
    MXK_C64 = 21,  /* complex: two f32 */
    MXK_C128 = 22,
    MXK_BITS8 = 23, /* any other type of that many bits */
    MXK_BITS16 = 24,
    MXK_BITS32 = 25,
    MXK_BITS64 = 26,
    MXK_BITS128 = 27,
} mxk_dtype;

typedef enum mxk_device_type {
    MXK_DEVICE_CPU = 0,
    MXK_DEVICE_CUDA = 1,
    MXK_DEVICE_CUSTOM = 2, /* whatever a plug-in of your own makes of it */
} mxk_device_type;

/* A call's tensors lie on one device. Only a global scale, or a put's values of one element, may
 * stay on the CPU. */
typedef struct mxk_device {
    mxk_device_type type;
    int32_t index;
} mxk_device;

/* Shape and strides count elements, also for FP4. Inputs may have any strides, zero and negative
 * ones included, and data needs no alignment. This struct will never grow. */
typedef struct mxk_tensor {
    void *data; /* the element at index (0, ..., 0); may be NULL if there are no elements */
    mxk_dtype dtype;
    int32_t rank;
    mxk_device device;
    uint64_t flags; /* reserved: must be 0 */
    int64_t shape[MXK_MAX_RANK];
    int64_t strides[MXK_MAX_RANK];
} mxk_tensor;

/* Contiguous row-major views of CPU memory. These cannot fail: a bad rank or shape is reported by
 * the call that is given the view. */
MXK_API mxk_tensor mxk_contiguous(const void *data, mxk_dtype dtype, int rank, const int64_t *shape)
    MXK_KEEPS_POINTER;
MXK_API mxk_tensor mxk_vector(const void *data, mxk_dtype dtype, int64_t length) MXK_KEEPS_POINTER;
MXK_API mxk_tensor mxk_matrix(const void *data, mxk_dtype dtype, int64_t rows, int64_t columns)
    MXK_KEEPS_POINTER;

/* The number of elements, and the bytes they take when contiguous. Both are 0 for a bad view. */
MXK_API int64_t mxk_numel(const mxk_tensor *tensor);
MXK_API size_t mxk_nbytes(const mxk_tensor *tensor);

/* Whether the elements lie in row-major order with no gaps. Dimensions of size 1 may have any
 * stride, and an empty tensor is contiguous. */
MXK_API bool mxk_is_contiguous(const mxk_tensor *tensor);

/* Lower-case names, such as "bf16" and "cpu"; "unknown" for a number that has none. */
MXK_API const char *mxk_dtype_name(mxk_dtype dtype);
MXK_API const char *mxk_device_name(mxk_device_type type);

/* The bits that one element takes in memory: 4 for FP4, 8 for FP6, 0 for an unknown dtype. */
MXK_API int mxk_dtype_bits(mxk_dtype dtype);

#endif
