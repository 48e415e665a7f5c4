/* mxkit compare: how far each tensor of B is from that of A, once both are decoded. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "containers/compressed_tensors/source_tensors.h"
#include "core/common.h"
#include "model/error_sum.h"
#include "model/experts.h"
#include "options.h"
#include "progress.h"
#include "run/worker_pool.h"

typedef struct side {
    model opened;
    weight_list list;
} side;

typedef struct pair {
    const weight *a, *b;
    error_sum error; /* for tensors that are no floats, Inf if their bytes differ */
} pair;

enum { RAW_BYTES = 512 * 1024 };

static bool is_numeric(const pair *p) { return has_values(p->a) && has_values(p->b); }

static int64_t pieces_in(void *state, size_t item) {
    const pair *p = (const pair *)state + item;
    return is_numeric(p) ? count_pieces(p->a, p->b) : mxk_div_up(p->a->data->bytes, RAW_BYTES);
}

static bool differ_in_bytes(const pair *p, int64_t index, worker *by) {
    const stored_tensor *const tensors[] = {p->a->data, p->b->data};
    const int64_t at = index * RAW_BYTES, count = mxk_min(RAW_BYTES, tensors[0]->bytes - at);
    for (int i = 0; i < 2; i++)
        if (!st_read(tensors[i]->file, tensors[i]->offset + at, by->buffers[i].values, count))
            fatal("cannot read %s", tensors[i]->name);
    progress_add(count);
    return memcmp(by->buffers[0].values, by->buffers[1].values, (size_t)count) != 0;
}

static void compare_piece(void *state, size_t item, int64_t index, worker *by) {
    pair *p = (pair *)state + item;
    error_sum own = {0};
    if (!is_numeric(p)) {
        if (differ_in_bytes(p, index, by)) merge_error(&p->error, (error_sum){HUGE_VAL, 0});
        return;
    }
    /* B goes first, and ends as f32 in the second buffers, so that both can use the rest of the
     * first. */
    piece part = piece_of(p->b, p->a, p->b, index, by);
    const mxk_tensor b = read_values(&part, MXK_F32);
    uint8_t *wide = by->buffers[1].values;
    if (b.dtype == MXK_F32)
        memcpy(wide, b.data, mxk_nbytes(&b));
    else
        convert_values(&by->context, &b, MXK_F32, wide);
    part.of = p->a;
    const mxk_tensor a = read_values(&part, MXK_F32);
    add_error(&own, by->context.max_isa, &a, (const float *)wide);
    merge_error(&p->error, own);
    progress_add(
        (int64_t)((double)stored_bytes(p->a) * (double)part.count / (double)elements_of(p->a)));
}

/* Fused experts are split if the other side has them so. */
static void match_experts(side *own, const side *other) {
    const size_t sorted = own->list.count;
    fused_experts fused;
    for (size_t i = 0; i < own->opened.tensor_count; i++) {
        if (!find_fused(&own->opened, own->opened.tensors[i], &fused)) continue;
        const weight first = expert_part(&fused, 0);
        if (find_weight(&other->list, first.name)) split_experts(&own->list, sorted, &fused);
        free(first.name);
    }
    sort_weights(&own->list);
}

/* NULL if they can be compared. */
static const char *obstacle(const weight *a, const weight *b) {
    if (!b) return "only in A";
    json_object *shapes[] = {shape_of(a), shape_of(b)};
    const bool same_shape = json_object_equal(shapes[0], shapes[1]);
    json_object_put(shapes[0]), json_object_put(shapes[1]);
    if (!same_shape) return "the shapes differ";
    return (has_values(a) && has_values(b)) ||
                   (a->encoding == b->encoding && a->data->dtype == b->data->dtype)
               ? NULL
               : "the dtypes differ";
}

static int worst_first(const void *a, const void *b) {
    const pair *x = a, *y = b;
    const double first = relative_error(x->error), second = relative_error(y->error);
    return first != second ? (first < second) - (first > second) : strcmp(x->a->name, y->a->name);
}

static void print_as_json(const pair *pairs, size_t count, error_sum all, json_object *unmatched) {
    json_object *report = new_object();
    put_real(report, "error", relative_error(all));
    json_object *tensors = put(report, "tensors", new_array());
    for (const pair *p = pairs; p < pairs + count; p++) {
        json_object *entry = append(tensors, new_object());
        put_text(entry, "name", p->a->name);
        put_text(entry, "a", encoding_name(p->a));
        put_text(entry, "b", encoding_name(p->b));
        put_real(entry, "error", relative_error(p->error));
    }
    put(report, "not_compared", json_object_get(unmatched));
    print_json(report);
}

static void print_table(const pair *pairs, size_t count, error_sum all, json_object *unmatched) {
    size_t different = 0;
    for (const pair *p = pairs; p < pairs + count; p++) {
        const double error = 100 * relative_error(p->error);
        different += error != 0;
        if (error == 0 || isinf(error))
            say("%10s  %s", error == 0 ? "same" : "differs", p->a->name);
        else
            say("%9.4g%%  %s", error, p->a->name);
    }
    json_object_iter entry;
    json_object_object_foreachC (unmatched, entry)
        say("%10s  %s: %s", "-", entry.key, json_object_get_string(entry.val));
    say("%s", "");
    say("%zu of %zu tensors differ, by %.4g%% of the RMS of all A's floats; %d were not compared",
        different, count, 100 * relative_error(all), json_object_object_length(unmatched));
}

/* Returns how many pairs there are. */
static size_t find_pairs(const side *a, const side *b, pair *pairs, json_object *unmatched) {
    size_t count = 0;
    for (const weight *w = a->list.items; w < a->list.items + a->list.count; w++) {
        const weight *other = find_weight(&b->list, w->name);
        const char *why = obstacle(w, other);
        if (why)
            put_text(unmatched, w->name, why);
        else
            pairs[count++] = (pair){.a = w, .b = other};
    }
    for (const weight *w = b->list.items; w < b->list.items + b->list.count; w++)
        if (!find_weight(&a->list, w->name)) put_text(unmatched, w->name, "only in B");
    return count;
}

void run_compare(const options *given) {
    static side sides[2];
    for (int i = 0; i < 2; i++) {
        open_model(&sides[i].opened, i ? given->output : given->input);
        sides[i].list = find_weights(&sides[i].opened);
        json_object_put(account_for_source(&sides[i].opened, &sides[i].list));
    }
    for (int i = 0; i < 2; i++) match_experts(&sides[i], &sides[!i]);
    pair *pairs = require_memory(calloc(sides->list.count + 1, sizeof *pairs));
    json_object *unmatched = new_object();
    const size_t count = find_pairs(&sides[0], &sides[1], pairs, unmatched);

    worker_pool pool = pool_create(&given->context);
    progress_begin(sides->opened.bytes);
    pool_run(&pool, &(pool_job){pairs, count, pieces_in, compare_piece});
    progress_end();
    pool_destroy(&pool);

    error_sum all = {0};
    for (const pair *p = pairs; p < pairs + count; p++)
        if (is_numeric(p)) merge_error(&all, p->error);
    qsort(pairs, count, sizeof *pairs, worst_first);
    (given->json ? print_as_json : print_table)(pairs, count, all, unmatched);
    json_object_put(unmatched);
    free(pairs);
    for (int i = 0; i < 2; i++) free_weights(&sides[i].list), close_model(&sides[i].opened);
}
