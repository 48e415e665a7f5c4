#include "io/file_version.h"

#include <string.h>

#include "core/platform.h"
#include "io/text.h"

file_version version_of(const struct stat *status) {
    const struct timespec modified = mxk_time_modified(status), changed = mxk_time_changed(status);
    return (file_version){(int64_t)status->st_ino,
                          status->st_size,
                          {modified.tv_sec, modified.tv_nsec},
                          {changed.tv_sec, changed.tv_nsec}};
}

void require_version(const char *path, const file_version *expected) {
    struct stat status;
    const file_version found = stat(path, &status) == 0 ? version_of(&status) : (file_version){0};
    if (memcmp(&found, expected, sizeof found) != 0)
        refuse("%s changed during the conversion; run it again once the input is at rest", path);
}
