/* Tensors that outgrow the cache, and so stream, and ones far larger than their updates. */
#include <sys/mman.h>
#include <unistd.h>

#include "core/machine.h"
#include "support/index_checks.h"

static void any_bytes(mxk_dtype dtype, void *elements, int64_t count) {
    random_bytes(elements, count * mxk_dtype_bits(dtype) / 8);
}

/* Enough of them that rows of these many bytes outgrow the cache. */
static int64_t rows_to_stream(int64_t row_bytes) { return mxk_cache_bytes() / row_bytes + 3; }

TEST(streamed_copies) {
    const int64_t columns = 1001, rows = rows_to_stream(3 * columns * 8);
    const int64_t shape[] = {rows, 3, columns};
    const int64_t parts[][3] = {
        {1, 1, columns}, {rows, 3, 1}, {rows, 1, columns}, {rows, 3, columns}};
    for (int i = 0; i < COUNT(parts); i++, free_guarded()) {
        const mxk_tensor x = filled(MXK_C64, 3, parts[i], any_bytes);
        mxk_tensor out = mxk_contiguous(NULL, MXK_C64, 3, shape);
        out.strides[0] += i % 2; /* then not every box follows the last */
        out.data = guarded(rows * out.strides[0] * 8);
        check_copy(&x, &out);
    }
}

TEST(streamed_takes) {
    const int64_t columns = 301, rows = rows_to_stream(columns * 16);
    const mxk_take_params params[] = {MXK_TAKE_PARAMS(0), MXK_TAKE_PARAMS(1)};
    for (int axis = 0; axis < 2; axis++, free_guarded()) {
        const mxk_tensor arr =
            filled(MXK_C128, 2, (int64_t[]){axis ? rows : 50, columns}, any_bytes);
        set_index_length(arr.shape[axis]);
        const mxk_tensor indices =
            filled(MXK_I64, 2, (int64_t[]){rows, axis ? columns : 1}, random_indices);
        const mxk_tensor out = filled(MXK_C128, 2, (int64_t[]){rows, columns}, any_bytes);
        check_take(&arr, &indices, &params[axis], &out);
    }
}

/* Only the pages that are updated can be touched at all. The offsets pass 2^32. */
TEST(a_huge_arr_costs_only_its_updates) {
    const int64_t columns = 5LL << 30;
    const size_t bytes = 2 * (size_t)columns, page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *data =
        mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(data != MAP_FAILED);
    uint8_t *const reached[] = {data + 7, data + columns - 1, data + columns + (1LL << 32)};
    for (int i = 0; i < COUNT(reached); i++)
        assert_int_equal(
            mprotect(reached[i] - (uintptr_t)reached[i] % page, page, PROT_READ | PROT_WRITE), 0);

    const int64_t positions[] = {7, -1, 7, 1LL << 32, 1LL << 32, 1LL << 32};
    const mxk_tensor arr = mxk_matrix(data, MXK_U8, 2, columns);
    const mxk_tensor indices = mxk_matrix(positions, MXK_I64, 2, 3);
    const mxk_tensor values = mxk_matrix((uint8_t[]){10, 20, 31, 1, 2, 6}, MXK_U8, 2, 3);
    mxk_put_params params = MXK_PUT_PARAMS(1, MXK_REDUCE_MEAN);
    params.include_self = 0;
    FOR_EACH_TIER (context) {
        size_t scratch;
        uint8_t taken[6];
        const mxk_tensor out = mxk_matrix(taken, MXK_U8, 2, 3);
        for (int i = 0; i < COUNT(reached); i++) *reached[i] = 99;
        assert_ok(
            mxk_put_along_axis_scratch(&context, &arr, &indices, &values, &params, &arr, &scratch));
        assert_in_range(scratch, 1, 64 * (COUNT(positions) + 2));
        assert_ok(mxk_put_along_axis(&context, &arr, &indices, &values, &params, &arr));
        assert_true(*reached[0] == 20 && *reached[1] == 20 && *reached[2] == 3);
        assert_ok(mxk_take_along_axis(&context, &arr, &indices,
                                      &(mxk_take_params)MXK_TAKE_PARAMS(1), &out));
        assert_memory_equal(taken, ((uint8_t[]){20, 20, 20, 3, 3, 3}), sizeof taken);
    }
    munmap(data, bytes);
}

TEST_MAIN(RUN(streamed_copies), RUN(streamed_takes), RUN(a_huge_arr_costs_only_its_updates))
