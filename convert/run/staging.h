/* Where a folder is put together: OUT.mxkit-partial, beside OUT. It outlasts a failure, and is
 * shared by the parts of a job.
 *
 *   model/         becomes OUT, by one rename
 *   SHARD.tmp      the shard that is being written
 *   SHARD.json     says what the finished model/SHARD was made from, and its errors
 *   lock           held for the whole run: alone, or shared by the parts
 *   job            says what the parts are making; locked to read it, and to complete model/
 *   old/           the OUT that --force replaces, between two renames
 */
#ifndef MXKIT_CONVERT_STAGING_H
#define MXKIT_CONVERT_STAGING_H

#include "plan/conversion.h"

typedef struct staging {
    char *out; /* a real path */
    char *folder, *model, *old, *lock_path, *job_path;
    int lock, job;
    bool is_alone;        /* this run has the lock, and is no part of a job */
    uint64_t fingerprint; /* of the conversion */
} staging;

/* Fails if OUT may not be written, or if another run is making something else of it. Releasing it
 * removes the folder, unless that has a finished shard. */
const staging *open_staging(const conversion *run, uint64_t fingerprint);

/* Waits until no other part is completing the job. False if one has done so meanwhile. */
bool begin_completion(const staging *place, progress *made);

/* Makes model/ into OUT, and removes the rest. Its files must be on the disk. */
void publish_staging(const staging *place, conversion *run);

#endif
