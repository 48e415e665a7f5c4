/* More than 2^31 elements through each call that test_mx_large.c does not have. The inputs repeat.
 */
#include <sys/mman.h>

#include "support/test.h"

enum { WIDTH = 4096, ROWS = (1 << 19) + 1 };
static const size_t BYTES = (size_t)ROWS * WIDTH;

static uint8_t *memory;
static uint8_t row[WIDTH];

/* Checks the rows either side of element 2^31, and wipes them for the next call. */
static void expect_last_rows(void) {
    for (size_t at = BYTES - 2 * sizeof row; at < BYTES; at += WIDTH) {
        assert_bytes(memory + at, row, WIDTH, "a last row");
        memset(memory + at, UNWRITTEN, WIDTH);
    }
}

static mxk_tensor repeated(const void *data, mxk_dtype dtype, int64_t width) {
    mxk_tensor view = mxk_matrix(data, dtype, ROWS, width);
    view.strides[0] = 0;
    return view;
}

TEST(copy_take_put_and_norm) {
    memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    mxk_tensor out = mxk_matrix(memory, MXK_I8, ROWS, WIDTH);
    const mxk_tensor one_row = mxk_matrix(row, MXK_I8, 1, WIDTH);
    random_bytes(row, WIDTH);
    assert_ok(mxk_broadcast_copy(NULL, &one_row, &out));
    expect_last_rows();

    const mxk_tensor first = repeated(&(int32_t){0}, MXK_I32, 1);
    assert_ok(
        mxk_take_along_axis(NULL, &one_row, &first, &(mxk_take_params)MXK_TAKE_PARAMS(0), &out));
    uint8_t sums[WIDTH] = {0};
    const mxk_tensor total = mxk_matrix(sums, MXK_I8, 1, WIDTH);
    assert_ok(mxk_put_along_axis(NULL, &total, &first, &out,
                                 &(mxk_put_params)MXK_PUT_PARAMS(0, MXK_REDUCE_ADD), &total));
    assert_bytes(sums, row, WIDTH, "a sum of 2^19 + 1 copies, which wraps to one");
    expect_last_rows();

    static float signs[WIDTH];
    for (int i = 0; i < WIDTH; i++) signs[i] = row[i] & 1 ? -2 : 2, row[i] = row[i] & 1 ? 0xFC : 4;
    const mxk_tensor x = repeated(signs, MXK_F32, WIDTH);
    mxk_norm_params params = MXK_NORM_PARAMS(0);
    params.static_quant = &(mxk_static_quant_params)MXK_STATIC_I8_PARAMS(0.25);
    assert_ok(mxk_rms_norm(NULL, &x, &params, &out));
    expect_last_rows();
    munmap(memory, BYTES);
}

TEST_MAIN(RUN(copy_take_put_and_norm))
