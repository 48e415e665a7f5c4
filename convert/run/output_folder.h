/* Writes a model folder, or one part's share of it. */
#ifndef MXKIT_CONVERT_OUTPUT_FOLDER_H
#define MXKIT_CONVERT_OUTPUT_FOLDER_H

#include "run/shard.h"

/* Whichever run finds every shard finished completes the folder. */
outcome write_folder(conversion *run);

#endif
