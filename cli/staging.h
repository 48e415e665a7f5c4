/* Where a folder is put together: OUT.mxkit-partial, beside OUT. It outlasts a failure, and is
 * shared by the parts of a job.
 *
 *   model/         becomes OUT, by one rename
 *   SHARD.tmp      the shard that is being written
 *   SHARD.json     says what the finished model/SHARD was made from, and its errors
 *   lock           held while model/ is completed
 *   old/           the OUT that --force replaces, between two renames
 */
#ifndef MXKIT_CLI_STAGING_H
#define MXKIT_CLI_STAGING_H

#include "conversion.h"
#include "side_files.h"

typedef struct staging {
    char *out; /* a real path */
    char *folder, *model;
    bool replaces;
    int lock;
} staging;

/* Makes nothing yet. Fatal if OUT may not be written, or if that would touch the input. */
staging place_staging(const conversion *run, const side_files *others);

void open_staging(staging *place, const options *given);

/* Waits for the lock. False if another part has finished the job meanwhile. */
bool lock_staging(const staging *place);

/* Makes model/ into OUT, and removes the rest. */
void publish_staging(const staging *place, const options *given);

void close_staging(staging *place);

#endif
