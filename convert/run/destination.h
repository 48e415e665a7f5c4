/* Whether OUT may be written. These make nothing, so a dry run asks them too. */
#ifndef MXKIT_CONVERT_DESTINATION_H
#define MXKIT_CONVERT_DESTINATION_H

#include "plan/conversion.h"

#define STAGING_SUFFIX ".mxkit-partial"

/* Fails unless a single file may go to OUT. */
void check_file_destination(const conversion *run);

/* The real path of a folder OUT, as a new string. Fails if writing it would touch the input. */
char *locate_folder_destination(const conversion *run);

/* Fails unless that path is free, or holds an earlier conversion that --force may delete. Returns
 * whether it holds one. */
bool check_folder_destination(const conversion *run, const char *out);

#endif
