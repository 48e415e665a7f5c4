/* What a conversion, or a dry run of one, says at its end. */
#ifndef MXKIT_CLI_SUMMARY_H
#define MXKIT_CLI_SUMMARY_H

#include "shard.h"
#include "side_files.h"

void summarise(conversion *run, const side_files *others, const outcome *done);

#endif
