/* Working memory for a call on the CPU: the context's, or else the heap's. */
#ifndef MXKIT_CORE_SCRATCH_H
#define MXKIT_CORE_SCRATCH_H

#include <mxkit/context.h>

typedef struct mxk_scratch {
    uint8_t *data; /* starts on a cache line */
    void *allocation;
} mxk_scratch;

/* What a context must offer for `bytes`, given that it may offer them at any address. */
size_t mxk_scratch_need(int64_t bytes);

mxk_status mxk_scratch_acquire(const mxk_context *context, int64_t bytes, mxk_scratch *scratch);
void mxk_scratch_release(const mxk_scratch *scratch);

#endif
