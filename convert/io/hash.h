/* FNV-1a in 64 bits. It tells accidents apart, and is no defence against a forgery. */
#ifndef MXKIT_CONVERT_HASH_H
#define MXKIT_CONVERT_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xCBF29CE484222325)

static inline uint64_t add_to_hash(uint64_t state, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        state = (state ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001B3);
    return state;
}

static inline uint64_t hash_of_text(const char *text) {
    return add_to_hash(HASH_START, text, strlen(text));
}

#endif
