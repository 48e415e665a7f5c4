/* How the converter fails, and who owns what.
 *
 * All of its code runs in a scope. Whatever a function makes, be it a string, a JSON value or an
 * open file, belongs to the innermost scope of its thread, and is released when that ends. A
 * function that fails does not return: as in libpng, it jumps to the end of the scope, which gives
 * the status. So no caller checks or cleans up, and only a loop over all tensors needs to release
 * anything early. */
#ifndef MXKIT_CONVERT_SCOPE_H
#define MXKIT_CONVERT_SCOPE_H

#include "convert.h"

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

typedef void step_fn(void *argument);

/* Runs a step in a new scope. */
mxk_convert_result attempt(step_fn *step, void *argument);

/* The same, but if the step fails then so does this. */
void in_scope(step_fn *step, void *argument);

/* The same, but any failure other than a cancellation is forgotten. */
bool succeeds(step_fn *step, void *argument);

/* It takes over the message. */
_Noreturn void fail_with(mxk_convert_result failure);

_Noreturn void refuse(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void refuse_option(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_because(int system_error, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void fail_for_memory(void);
_Noreturn void fail_as_cancelled(void);

/* Each fails unless a call of the kernel library, or an allocation, succeeded. */
void require_ok(mxk_status status);
void *require_memory(void *pointer) __attribute__((returns_nonnull));

/* Gives something to the scope, which destroys the newest first. NULL means that memory ran out. */
void *own(void *resource, void (*destroy)(void *resource)) __attribute__((returns_nonnull));

/* Destroys it now, if the innermost scope has it. That is quick for a recent one. */
void release(const void *resource);

/* Zeros, which the scope owns. */
void *new_memory(size_t count, size_t size) __attribute__((returns_nonnull));

/* As realloc, for NULL or for memory of the innermost scope. */
void *resize_memory(void *memory, size_t bytes) __attribute__((returns_nonnull));

#endif
