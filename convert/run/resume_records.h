/* The record that lets a later run, or another part, use a finished shard. */
#ifndef MXKIT_CONVERT_RESUME_RECORDS_H
#define MXKIT_CONVERT_RESUME_RECORDS_H

#include "run/staging.h"

/* Stands for all that the shards' bytes follow from: mxkit's version, the scale rule, the plan, and
 * the versions of each input shard and of any codes that are supplied. */
uint64_t fingerprint_of(const conversion *run);

void remove_resume_record(const staging *place, const output_shard *shard);

/* For a shard that is on the disk. `byte_sum` is that of its file. */
void write_resume_record(const staging *place, const output_shard *shard, uint64_t byte_sum,
                         readers allowed);

/* Whether that shard is finished, under the same fingerprint. If so, its tasks get their errors.
 * `verify` reads it all, in case it has been damaged since an earlier run. */
bool read_resume_record(const staging *place, const output_shard *shard, bool verify,
                        progress *made);

#endif
