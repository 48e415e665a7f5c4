#include <stdlib.h>
#include <string.h>

#include "conversion.h"
#include "report.h"

/* The tensor that has `suffix` where M.weight_scale has its own, or NULL. */
static const st_tensor *find_sibling(const st_reader *input, const st_tensor *scales,
                                     const char *suffix) {
    const int stem = (int)(strlen(scales->name) - strlen(SCALE_SUFFIX));
    char *name = format_text("%.*s%s", stem, scales->name, suffix);
    const st_tensor *found = st_find(input, name);
    free(name);
    return found;
}

static bool shapes_agree(const st_tensor *codes, const st_tensor *scales, const layout *format) {
    return st_rank(codes) == 2 && st_rank(scales) == 2 &&
           st_dimension(codes, 0) == st_dimension(scales, 0) &&
           st_dimension(codes, 1) * format->codes_per_byte ==
               st_dimension(scales, 1) * LAYOUT_BLOCK;
}

/* The weight that `scales` belong to, as yet without its values. */
static weight weight_of(const st_reader *input, const st_tensor *scales) {
    if (scales->dtype->ours != MXK_U8 && scales->dtype->ours != MXK_E8M0)
        fatal("%s: %s is %s; only MXFP4 and MXFP8, whose scales are U8, can be dequantised",
              input->path, scales->name, scales->dtype->name);
    for (const layout *format = layouts; format < layouts + LAYOUT_COUNT; format++) {
        const st_tensor *codes = find_sibling(input, scales, format->codes_suffix);
        if (!codes || codes->dtype->ours != format->codes_dtype) continue;
        if (!shapes_agree(codes, scales, format))
            fatal("%s: the shapes of %s and %s are not those of a matrix in blocks of %d",
                  input->path, codes->name, scales->name, LAYOUT_BLOCK);
        return (weight){NULL, codes, scales, MXK_MX_PARAMS(format->element), false};
    }
    fatal("%s: %s has no MXFP4 or MXFP8 weight beside it in this file", input->path, scales->name);
}

/* Selects the codes and scales of each weight, and returns how many weights there are. */
static size_t select_weights(conversion *run) {
    const st_reader *input = &run->input;
    run->selected = require_memory(calloc(input->count + 1, sizeof(bool)));
    size_t weights = 0;
    for (size_t i = 0; i < input->count; i++) {
        if (!is_weight_name(input->tensors[i].name, SCALE_SUFFIX)) continue;
        const weight found = weight_of(input, &input->tensors[i]);
        run->selected[i] = run->selected[found.codes - input->tensors] = true;
        weights++;
    }
    for (size_t i = 0; i < input->count; i++) {
        const st_tensor *tensor = &input->tensors[i];
        for (const layout *format = layouts; !run->selected[i] && format < layouts + LAYOUT_COUNT;
             format++)
            if (is_weight_name(tensor->name, format->codes_suffix) &&
                tensor->dtype->ours == format->codes_dtype)
                fatal("%s: %s has no weight_scale beside it in this file", input->path,
                      tensor->name);
    }
    if (!weights) fatal("%s has no MXFP4 or MXFP8 weight", input->path);
    return weights;
}

static void plan_weight(conversion *run, const st_tensor *scales) {
    const int stem = (int)(strlen(scales->name) - strlen(SCALE_SUFFIX));
    plan_matrix(run, format_text("%.*s", stem, scales->name), run->given->dtype,
                st_dimension(scales, 0), st_dimension(scales, 1) * LAYOUT_BLOCK);
}

/* Neither format has an Inf of its own, so one in the result is an overflow. */
static void inspect(const piece *part) {
    if (part->values.dtype != MXK_F16) return;
    const uint16_t *halves = part->values.data;
    uint16_t found = 0;
    for (int64_t i = 0; i < part->values.shape[0]; i++) found |= (halves[i] & 0x7FFF) == 0x7C00;
    if (found)
        fatal("%s has values too large for f16; use --dtype bf16 or f32", part->of->values->name);
}

static void dequantize_weight(conversion *run, const st_tensor *scales, const st_tensor *target) {
    weight which = weight_of(&run->input, scales);
    which.values = target;
    convert_weight(run, &which, inspect);
}

void run_dequantize(const options *given) {
    static conversion run;
    begin_conversion(&run, given);
    const st_tensor *sources = run.input.tensors;
    const size_t weights = select_weights(&run);
    for (size_t i = 0; i < run.input.count; i++) {
        if (!run.selected[i])
            plan_copy(&run, &sources[i]);
        else if (is_weight_name(sources[i].name, SCALE_SUFFIX))
            plan_weight(&run, &sources[i]);
    }
    open_output(&run);

    const st_tensor *target = run.outputs;
    for (size_t i = 0; i < run.input.count; i++) {
        if (!run.selected[i])
            copy_tensor(&run, &sources[i], target++);
        else if (is_weight_name(sources[i].name, SCALE_SUFFIX))
            dequantize_weight(&run, &sources[i], target++);
    }
    finish_conversion(&run, weights);
    free_conversion(&run);
}
