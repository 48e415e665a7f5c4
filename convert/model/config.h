/* Looks things up in config.json. A model of several parts nests their configs, to any depth. */
#ifndef MXKIT_CONVERT_CONFIG_H
#define MXKIT_CONVERT_CONFIG_H

#include "io/json_text.h"

/* A key at its top or else in its text_config. NULL if it has none, or `config` is NULL. */
json_object *config_value(json_object *config, const char *key);

/* A new array of the objects that have that key, at any depth, each before those within it. */
json_object *objects_with(json_object *config, const char *key);

/* A new array of that key's values, likewise, without the nulls. */
json_object *values_of(json_object *config, const char *key);

/* Whether any model_type is in a list for is_listed. */
bool is_of_type(json_object *config, const char *types);

#endif
