#include "core/sized.h"

#include <string.h>

#include "core/status.h"

/* Far more than any struct will grow to: a larger size is uninitialised memory. */
enum { LARGEST_SIZE = 1024 };

static mxk_status read_size(const mxk_sized_type *type, const char *name, const void *theirs,
                            size_t *size) {
    MXK_TRY(mxk_check_not_null(name, theirs));
    memcpy(size, theirs, sizeof *size);
    if (*size < type->first_size || *size > LARGEST_SIZE)
        return MXK_FAIL(MXK_ERROR_VALUE, "%s->size is %zu; initialise the struct with %s", name,
                        *size, type->initialiser);
    return MXK_OK;
}

mxk_status mxk_sized_read(const mxk_sized_type *type, const char *name, const void *theirs,
                          void *ours) {
    size_t size;
    MXK_TRY(read_size(type, name, theirs, &size));
    for (size_t i = type->size; i < size; i++)
        if (((const char *)theirs)[i])
            return MXK_FAIL(MXK_ERROR_VALUE, "%s sets a field that needs a newer mxkit", name);
    if (size < type->size) memset(ours, 0, type->size);
    memcpy(ours, theirs, size < type->size ? size : type->size);
    return MXK_OK;
}

mxk_status mxk_sized_write(const mxk_sized_type *type, const char *name, const void *ours,
                           void *theirs) {
    size_t size;
    MXK_TRY(read_size(type, name, theirs, &size));
    memcpy(theirs, ours, size < type->size ? size : type->size);
    memcpy(theirs, &size, sizeof size);
    return MXK_OK;
}
