/* The other files of a model folder: tokenizer, templates, code, licence and so on. */
#ifndef MXKIT_CLI_SIDE_FILES_H
#define MXKIT_CLI_SIDE_FILES_H

#include "model.h"

/* Arrays of paths within the folder. A folder's path ends in a slash, and comes before its files.
 */
typedef struct side_files {
    json_object *copied;
    json_object *left_out; /* the weights in other formats, and what is no plain file or folder */
    int64_t bytes;
} side_files;

side_files find_side_files(const model *from);
void free_side_files(side_files *files);

/* Copies what the links lead to. */
void copy_side_files(const side_files *files, const char *from, const char *to);

#endif
