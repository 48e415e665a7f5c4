#include "io/readers.h"

#include "core/platform.h"

/* For a file of another group, anyone may have changed class, so both classes must have had it. */
static readers in_any_group(readers own) {
    const bool everyone = own.group && own.others;
    return (readers){everyone, everyone, own.group_id};
}

readers readers_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return ANY_READER;
    const mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    const readers own = {(status.st_mode >> 3 & needed) == needed,
                         (status.st_mode & needed) == needed, status.st_gid};
    /* Under an access list, the group's bits stand for the users that it names. */
    return mxk_has_access_list(path) ? in_any_group(own) : own;
}

readers common_readers(readers a, readers b) {
    if (a.group && a.others) return b;
    if (b.group && b.others) return a;
    const readers both = {a.group && b.group, a.others && b.others, a.group_id};
    return a.group_id == b.group_id ? both : in_any_group(both);
}

void limit_readers(const char *path, mode_t mode, readers allowed) {
    struct stat status;
    if (stat(path, &status) != 0 || status.st_gid != allowed.group_id || mxk_has_access_list(path))
        allowed = in_any_group(allowed);
    if (!allowed.group) mode &= ~(mode_t)S_IRWXG;
    if (!allowed.others) mode &= ~(mode_t)S_IRWXO;
    chmod(path, mode); /* some file systems have no modes, so a failure is no error */
}
