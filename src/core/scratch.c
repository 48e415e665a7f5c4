#include "core/scratch.h"

#include <stdlib.h>

#include "core/status.h"

size_t mxk_scratch_need(int64_t bytes) { return bytes ? (size_t)bytes + MXK_CACHE_LINE - 1 : 0; }

mxk_status mxk_scratch_acquire(const mxk_context *context, int64_t bytes, mxk_scratch *scratch) {
    const size_t need = mxk_scratch_need(bytes);
    *scratch = (mxk_scratch){NULL, NULL};
    if (!need) return MXK_OK;
    if (context->scratch && context->scratch_bytes < need)
        return MXK_FAIL(MXK_ERROR_MEMORY, "context->scratch_bytes is %zu; this call needs %zu",
                        context->scratch_bytes, need);
    uint8_t *memory = context->scratch;
    if (!memory) memory = scratch->allocation = malloc(need);
    if (!memory) return MXK_FAIL(MXK_ERROR_MEMORY, "cannot allocate %zu bytes of scratch", need);
    scratch->data = memory + -(uintptr_t)memory % MXK_CACHE_LINE;
    return MXK_OK;
}

void mxk_scratch_release(const mxk_scratch *scratch) { free(scratch->allocation); }
