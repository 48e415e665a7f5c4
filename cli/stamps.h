/* The record that lets a later run, or another part, use a finished shard. */
#ifndef MXKIT_CLI_STAMPS_H
#define MXKIT_CLI_STAMPS_H

#include "staging.h"

/* Stands for all that a shard's bytes follow from, but its own header: the version, the rule, and
 * the size and time of each input shard. */
uint64_t fingerprint_of(const conversion *run);

void remove_stamp(const staging *place, const conversion *run, int shard);

/* `byte_sum` is that of the finished file. */
void write_stamp(const staging *place, const conversion *run, int shard, uint64_t fingerprint,
                 uint64_t byte_sum);

/* Whether that shard is finished, from the same input and plan. If so, its tasks get their errors.
 * `verify` reads it all, since a power cut can lose pages of a file that was never flushed. */
bool read_stamp(const staging *place, const conversion *run, int shard, uint64_t fingerprint,
                bool verify);

#endif
