/* Writes a model folder, or one part's share of it. */
#ifndef MXKIT_CLI_OUTPUT_FOLDER_H
#define MXKIT_CLI_OUTPUT_FOLDER_H

#include "shard.h"

/* Whichever run finds every shard finished completes the folder. */
outcome write_folder(conversion *run);

#endif
