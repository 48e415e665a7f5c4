/* What a conversion, or a dry run of one, says at its end. */
#ifndef MXKIT_CLI_SUMMARY_H
#define MXKIT_CLI_SUMMARY_H

#include "run/shard.h"

void summarise(conversion *run, const outcome *done);

#endif
