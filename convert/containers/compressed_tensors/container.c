#include "containers/compressed_tensors/quantize.h"
#include "containers/compressed_tensors/source_settings.h"
#include "containers/compressed_tensors/source_tensors.h"
#include "containers/compressed_tensors/source_weights.h"
#include "containers/containers.h"
#include "containers/safetensors/folder.h"
#include "containers/safetensors/safetensors.h"

static const stored_tensor *add_tensor(placement *placed, const char *suffix, mxk_dtype dtype,
                                       int rank, const int64_t *shape) {
    const char *name = format_text("%s%s", placed->to.name, suffix);
    return placed->tensors[placed->tensor_count++] =
               new_tensor(name, stored_dtype_for(dtype), rank, shape);
}

static void place_codes(placement *placed) {
    weight *to = &placed->to;
    const layout *format = to->format;
    const int64_t codes[] = {to->rows, to->columns / codes_per_byte(format)},
                  scales[] = {to->rows, block_of(format) ? to->columns / block_of(format) : 1};
    to->data = add_tensor(placed, format->codes_suffix, format->codes_dtype, 2, codes);
    to->scales = add_tensor(placed, SCALE_SUFFIX, format->scale_dtype, 2, scales);
    if (has_global_scale(format))
        to->global_scale = add_tensor(placed, GLOBAL_SCALE_SUFFIX, MXK_F32, 1, (int64_t[]){1});
}

/* Other writers of compressed-tensors give its version. */
static bool is_quantised_by_mxkit(const char *folder) {
    json_object *config = peek_json(folder, CONFIG_FILE),
                *settings = json_object_object_get(config, "quantization_config");
    const bool found = has_text(settings, "quant_method", "compressed-tensors") &&
                       !json_object_object_get(settings, "version");
    return found;
}

static json_object *files_written_in(const char *folder) {
    json_object *files = model_files_in(folder);
    return is_quantised_by_mxkit(folder) || has_metadata(folder, files, DEQUANTISED_KEY) ? files
                                                                                         : NULL;
}

const container_reader safetensors_reader = {
    .open = open_model,
    .find_weights = find_weights,
    .account_for = account_for_source,
    .plain_config = config_without_quantisation,
};

const container_writer compressed_tensors_writer = {
    .plan_quantising = plan_quantising,
    .place_codes = place_codes,
    .name_shard = name_shard,
    .lay_out = lay_out_safetensors,
    .finish_folder = write_index_and_config,
    .files_written_in = files_written_in,
};
