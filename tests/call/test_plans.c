/* What is particular to plans. Their results are checked by every test that uses support/ways.h. */
#include <stdatomic.h>

#include "support/index_checks.h"
#include "support/refusals.h"

/* The linker sends the library's calls of malloc here. */
static atomic_int allocations;
static atomic_bool heap_is_full;
void *real_malloc(size_t bytes) __asm__("__real_malloc");
void *counting_malloc(size_t bytes) __asm__("__wrap_malloc");

void *counting_malloc(size_t bytes) {
    allocations++;
    return heap_is_full ? NULL : real_malloc(bytes);
}

enum { LENGTH = 500, CALLERS = 4 };

/* One caller's buffers. Element i gets the updates 2i and 2i + 1, which are both `mark`. */
typedef struct buffers {
    float arr[LENGTH], values[2 * LENGTH], out[LENGTH];
    int32_t indices[2 * LENGTH];
    uint8_t scratch[64 * 1024];
    int wrong;
} buffers;

static buffers callers[CALLERS];

static mxk_plan *plan_a_mean(void) {
    mxk_tensor arr = mxk_vector(NULL, MXK_F32, LENGTH),
               values = mxk_vector(NULL, MXK_F32, 2L * LENGTH);
    const mxk_tensor indices = mxk_vector(NULL, MXK_I32, 2L * LENGTH);
    mxk_plan *plan;
    assert_ok(mxk_plan_create("torch.scatter_reduce",
                              ARGS(IN("self", &arr), INT("dim", 0), IN("index", &indices),
                                   IN("src", &values), STRING("reduce", "mean"), OUT("out", &arr)),
                              &plan));
    return plan;
}

static mxk_status run_mean(const mxk_plan *plan, const mxk_context *context, buffers *own, int mark,
                           float *out) {
    for (int i = 0; i < 2 * LENGTH; i++) {
        own->arr[i / 2] = (float)(mark + 3 * (i >> 1));
        own->values[i] = (float)mark;
        own->indices[i] = i / 2;
    }
    const mxk_status status =
        mxk_plan_run(context, plan, (const void *[]){own->arr, own->indices, own->values, out}, 4);
    for (int i = 0; status == MXK_OK && i < LENGTH; i++) own->wrong += out[i] != (float)(mark + i);
    return status;
}

static void run_many(void *plan, int caller) {
    buffers *own = &callers[caller];
    mxk_context context = MXK_CONTEXT;
    context.scratch = own->scratch;
    context.scratch_bytes = sizeof own->scratch;
    for (int i = 0; i < 300; i++)
        own->wrong += run_mean(plan, &context, own, i * CALLERS + caller,
                               i % 2 ? own->out : own->arr) != MXK_OK;
}

TEST(threads_share_a_plan_in_place_and_not) {
    mxk_plan *plan = plan_a_mean();
    run_on_threads(NULL, CALLERS, run_many, plan);
    for (int i = 0; i < CALLERS; i++) assert_int_equal(callers[i].wrong, 0);
    mxk_plan_destroy(plan);
}

TEST(a_run_with_scratch_allocates_nothing) {
    mxk_plan *plan = plan_a_mean();
    mxk_context context = MXK_CONTEXT;
    allocations = 0;
    assert_ok(run_mean(plan, &context, callers, 1, callers->out));
    assert_int_equal(allocations, 1);

    assert_ok(mxk_plan_scratch(&context, plan, &context.scratch_bytes));
    context.scratch = guarded((int64_t)context.scratch_bytes);
    allocations = 0;
    assert_ok(run_mean(plan, &context, callers, 2, callers->out));
    assert_int_equal(allocations, 0);
    assert_int_equal(callers->wrong, 0);

    context.scratch_bytes--;
    assert_int_equal(run_mean(plan, &context, callers, 3, callers->out), MXK_ERROR_MEMORY);
    mxk_plan_destroy(plan);
}

TEST(only_a_plan_or_a_list_needs_the_heap) {
    static const float one = 1;
    const mxk_tensor inputs[] = {mxk_vector(&one, MXK_F32, 1), mxk_vector(&one, MXK_F32, 1)};
    mxk_tensor outs[] = {mxk_vector(memory, MXK_F32, 1), mxk_vector(memory + 4, MXK_F32, 1)};
    const mxk_arg two[] = {mxk_arg_inputs("X", inputs, 2), mxk_arg_outputs("Out", outs, 2)};
    mxk_plan *plan = NULL;
    memset(memory, UNWRITTEN, sizeof memory);
    heap_is_full = true;
    REFUSES(mxk_plan_create, ("paddle.broadcast_tensors", two, 2, &plan), MXK_ERROR_MEMORY, "plan");
    REFUSES(mxk_call, (NULL, "paddle.broadcast_tensors", two, 2), MXK_ERROR_MEMORY, "plan");
    const mxk_status status =
        mxk_call(NULL, "paddle.broadcast_tensors", ARGS(IN("X", inputs), OUT("Out", outs)));
    heap_is_full = false;
    assert_ok(status);
    assert_null(plan);
    assert_memory_equal(memory, &one, sizeof one);
}

TEST(a_number_stays_in_the_plan) {
    int16_t arr[] = {1, 2};
    mxk_tensor view = mxk_vector(NULL, MXK_I16, 2);
    const mxk_tensor index = mxk_vector(NULL, MXK_I64, 1);
    mxk_plan *plan;
    assert_ok(mxk_plan_create("torch.scatter",
                              ARGS(OUT("out", &view), IN("src", NULL), FLOAT("value", -3.9),
                                   INT("dim", 0), IN("index", &index), IN("self", &view),
                                   STRING("reduce", "multiply")),
                              &plan));
    for (int64_t at = 0; at < 2; at++)
        assert_ok(mxk_plan_run(NULL, plan, (const void *[]){arr, NULL, &at, arr}, 4));
    assert_true(arr[0] == -3 && arr[1] == -6);
    mxk_plan_destroy(plan);
}

#define DATA(...) (const void *[]){__VA_ARGS__}, 4

TEST(each_run_checks_its_data) {
    mxk_plan *plan = plan_a_mean();
    buffers *own = memset(callers, 0, sizeof *callers);
    size_t bytes;
    memset(memory, UNWRITTEN, sizeof memory);
    REFUSES(mxk_plan_run, (NULL, NULL, DATA(own->arr, own->indices, own->values, memory)),
            MXK_ERROR_NULL, "plan");
    REFUSES(mxk_plan_run, (NULL, plan, NULL, 4), MXK_ERROR_NULL, "data");
    REFUSES(mxk_plan_run, (NULL, plan, (const void *[]){memory}, 1), MXK_ERROR_VALUE,
            "have 4 tensors");
    REFUSES(mxk_plan_run, (NULL, plan, DATA(own->arr, NULL, own->values, memory)), MXK_ERROR_NULL,
            "torch.scatter_reduce, as put_along_axis: indices->data is NULL");
    REFUSES(mxk_plan_run, (NULL, plan, DATA(memory + 4, own->indices, own->values, memory)),
            MXK_ERROR_OVERLAP, "out overlaps arr");
    own->indices[7] = LENGTH;
    REFUSES(mxk_plan_run, (NULL, plan, DATA(own->arr, own->indices, own->values, memory)),
            MXK_ERROR_INDEX, "indices[7] is 500");
    REFUSES(mxk_plan_scratch, (NULL, NULL, &bytes), MXK_ERROR_NULL, "plan");
    REFUSES(mxk_plan_scratch, (NULL, plan, NULL), MXK_ERROR_NULL, "bytes");
    REFUSES(mxk_plan_create, ("rms_norm", NULL, 0, NULL), MXK_ERROR_NULL, "plan");
    mxk_plan_destroy(plan);
    mxk_plan_destroy(NULL);
}

TEST(no_step_of_a_list_writes_until_all_are_sound) {
    static const uint8_t row[] = {1, 2}, column[] = {3, 4, 5};
    const mxk_tensor inputs[] = {mxk_vector(NULL, MXK_U8, 2), mxk_matrix(NULL, MXK_U8, 3, 1)};
    mxk_tensor outs[2];
    const mxk_arg args[] = {mxk_arg_inputs("x", inputs, 2), mxk_arg_outputs("out", outs, 2)};
    mxk_plan *plan;
    assert_ok(mxk_call_infer("broadcast_copy", args, 2));
    assert_ok(mxk_plan_create("broadcast_copy", args, 2, &plan));
    memset(memory, UNWRITTEN, sizeof memory);
    REFUSES(mxk_plan_run, (NULL, plan, DATA(row, column, memory, NULL)), MXK_ERROR_NULL,
            "out->data");
    REFUSES(mxk_plan_run, (NULL, plan, DATA(row, column, memory, memory + 5)), MXK_ERROR_OVERLAP,
            "out[0] overlaps out[1]");
    REFUSES(mxk_plan_run, (NULL, plan, DATA(memory + 11, column, memory, memory + 6)),
            MXK_ERROR_OVERLAP, "out[1] overlaps x[0]");
    assert_ok(mxk_plan_run(NULL, plan, DATA(row, column, memory, memory + 6)));
    assert_memory_equal(memory, ((uint8_t[]){1, 2, 1, 2, 1, 2, 3, 3, 4, 4, 5, 5, UNWRITTEN}), 13);
    mxk_plan_destroy(plan);
}

TEST_MAIN(RUN(threads_share_a_plan_in_place_and_not), RUN(a_run_with_scratch_allocates_nothing),
          RUN(only_a_plan_or_a_list_needs_the_heap), RUN(a_number_stays_in_the_plan),
          RUN(each_run_checks_its_data), RUN(no_step_of_a_list_writes_until_all_are_sound))
