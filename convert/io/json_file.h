/* A JSON file of a model folder, which is written again with all that mxkit did not change. */
#ifndef MXKIT_CONVERT_JSON_FILE_H
#define MXKIT_CONVERT_JSON_FILE_H

#include "io/file_version.h"
#include "io/json_text.h"

/* Its object, whose numbers and strings are printed as the file spelled them, but for those
 * under `replaced_key`, which may be NULL. */
json_object *read_json_file(const char *path, const char *replaced_key, file_version *version);

#endif
