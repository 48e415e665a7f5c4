#include <sys/mman.h>
#include <unistd.h>

#include "test.h"

typedef struct mapping {
    uint8_t *usable, *given; /* after the first guard page; what the test got */
    size_t usable_bytes, given_bytes;
} mapping;

static mapping mappings[128];
static int mapping_count;

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

uint8_t *guarded(int64_t bytes) {
    const size_t page = page_bytes(), size = (size_t)bytes;
    const size_t slack = random_below(2) ? 0 : random_below(2) ? 16 : (size_t)random_below(64);
    const size_t usable = (size + slack + page) / page * page;
    uint8_t *base = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED || mapping_count == COUNT(mappings) ||
        mprotect(base + page, usable, PROT_READ | PROT_WRITE) != 0)
        FAIL("no room for %zu guarded bytes", size);
    uint8_t *start = memset(base + page, UNWRITTEN, usable);
    uint8_t *given = start + (random_below(2) ? slack : usable - size - slack);
    mappings[mapping_count++] = (mapping){start, given, usable, size};
    return given;
}

static bool is_unwritten(const uint8_t *begin, const uint8_t *end) {
    return begin == end ||
           (*begin == UNWRITTEN && !memcmp(begin, begin + 1, (size_t)(end - begin - 1)));
}

static bool release_all(void) {
    bool clean = true;
    for (; mapping_count > 0; mapping_count--) {
        const mapping *own = &mappings[mapping_count - 1];
        clean &= is_unwritten(own->usable, own->given) &&
                 is_unwritten(own->given + own->given_bytes, own->usable + own->usable_bytes);
        munmap(own->usable - page_bytes(), own->usable_bytes + 2 * page_bytes());
    }
    return clean;
}

void free_guarded(void) {
    if (!release_all()) FAIL("%s", "a byte outside a buffer was written");
}

int free_guarded_after_test(void **state) {
    (void)state;
    return release_all() ? 0 : -1;
}

void allocate(mxk_tensor *tensor) { tensor->data = guarded((int64_t)mxk_nbytes(tensor)); }
