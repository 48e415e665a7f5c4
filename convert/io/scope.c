#include "io/scope.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct holding {
    void *resource;
    void (*destroy)(void *resource);
} holding;

typedef struct scope {
    struct scope *outer;
    holding *held;
    size_t count, capacity;
    mxk_convert_result result;
    jmp_buf end;
} scope;

static _Thread_local scope *innermost;

/* A jump may lose the locals of the function that called setjmp, so the scope is not one of them.
 */
__attribute__((noinline)) static void run_step(scope *in, step_fn *step, void *argument) {
    if (setjmp(in->end) == 0) step(argument);
}

mxk_convert_result attempt(step_fn *step, void *argument) {
    scope inner = {.outer = innermost};
    innermost = &inner;
    run_step(&inner, step, argument);
    for (size_t i = inner.count; i-- > 0;) inner.held[i].destroy(inner.held[i].resource);
    free(inner.held);
    innermost = inner.outer;
    return inner.result;
}

void in_scope(step_fn *step, void *argument) {
    const mxk_convert_result result = attempt(step, argument);
    if (result.status != MXK_CONVERT_OK) fail_with(result);
}

bool succeeds(step_fn *step, void *argument) {
    const mxk_convert_result result = attempt(step, argument);
    if (result.status == MXK_CONVERT_CANCELLED) fail_with(result);
    free(result.message);
    return result.status == MXK_CONVERT_OK;
}

void fail_with(mxk_convert_result failure) {
    innermost->result = failure;
    longjmp(innermost->end, 1);
}

#define FAIL_WITH_MESSAGE(status, system_error)           \
    char *message;                                        \
    va_list list;                                         \
    va_start(list, format);                               \
    const int length = vasprintf(&message, format, list); \
    va_end(list);                                         \
    if (length < 0) fail_for_memory();                    \
    fail_with((mxk_convert_result){status, system_error, message})

void refuse(const char *format, ...) { FAIL_WITH_MESSAGE(MXK_CONVERT_REFUSED, 0); }

void refuse_option(const char *format, ...) { FAIL_WITH_MESSAGE(MXK_CONVERT_BAD_OPTION, 0); }

void fail_because(int system_error, const char *format, ...) {
    FAIL_WITH_MESSAGE(MXK_CONVERT_SYSTEM_ERROR, system_error);
}

void fail_for_memory(void) {
    fail_with((mxk_convert_result){MXK_CONVERT_SYSTEM_ERROR, ENOMEM, NULL});
}

void fail_as_cancelled(void) { fail_with((mxk_convert_result){.status = MXK_CONVERT_CANCELLED}); }

void require_ok(mxk_status status) {
    if (status != MXK_OK) refuse("%s", mxk_last_error());
}

void *require_memory(void *pointer) {
    if (!pointer) fail_for_memory();
    return pointer;
}

void *own(void *resource, void (*destroy)(void *resource)) {
    scope *in = innermost;
    require_memory(resource);
    if (in->count == in->capacity) {
        holding *more = realloc(in->held, (2 * in->capacity + 16) * sizeof *more);
        if (!more) destroy(resource);
        in->held = require_memory(more);
        in->capacity = 2 * in->capacity + 16;
    }
    in->held[in->count++] = (holding){resource, destroy};
    return resource;
}

static holding *find(const void *resource) {
    for (size_t i = innermost->count; resource && i-- > 0;)
        if (innermost->held[i].resource == resource) return &innermost->held[i];
    return NULL;
}

void release(const void *resource) {
    holding *found = find(resource);
    if (!found) return;
    found->destroy(found->resource);
    const size_t later = (size_t)(innermost->held + --innermost->count - found);
    memmove(found, found + 1, later * sizeof *found);
}

void *new_memory(size_t count, size_t size) { return own(calloc(count ? count : 1, size), free); }

void *resize_memory(void *memory, size_t bytes) {
    holding *found = find(memory);
    if (!found) return own(malloc(bytes), free);
    return found->resource = require_memory(realloc(memory, bytes));
}
