#include <inttypes.h>
#include <string.h>

#include "conversion.h"
#include "report.h"
#include "selection.h"

static void inspect(const piece *part) {
    /* A NaN scale would silently turn the whole block into NaN. */
    const uint8_t *scales = part->scales.data,
                  *nan = memchr(scales, 255, mxk_nbytes(&part->scales));
    if (nan)
        fatal("%s has NaN, Inf or a value too large to scale, in row %" PRId64
              "; --ignore keeps it as it is",
              part->of->values->name,
              (part->first + (nan - scales) * LAYOUT_BLOCK) / st_dimension(part->of->values, 1));

    const mxk_tensor decoded = mxk_vector(part->by->decoded, MXK_F32, mxk_numel(&part->values));
    require_ok(
        mxk_mx_dequantize(part->context, &part->codes, &part->scales, &part->of->params, &decoded));
    add_error(&part->by->error, &part->values, decoded.data);
}

static void merge(error_sum *sum, error_sum part) {
    sum->error += part.error;
    sum->signal += part.signal;
}

/* `targets` are the codes and then the scales. */
static error_sum quantize_weight(conversion *run, const st_tensor *source,
                                 const st_tensor targets[2]) {
    weight which = {source, &targets[0], &targets[1], MXK_MX_PARAMS(run->given->format->element),
                    true};
    which.params.scale_rule = run->given->scale_rule;
    convert_weight(run, &which, inspect);
    error_sum sum = {0};
    for (int i = 0; i < worker_count(run); i++) {
        merge(&sum, run->workers[i].error);
        run->workers[i].error = (error_sum){0};
    }
    return sum;
}

static void plan_weight(conversion *run, const st_tensor *source) {
    const layout *format = run->given->format;
    const int64_t rows = st_dimension(source, 0), columns = st_dimension(source, 1);
    plan_matrix(run, format_text("%s%s", source->name, format->codes_suffix), format->codes_dtype,
                rows, columns / format->codes_per_byte);
    plan_matrix(run, format_text("%s" SCALE_SUFFIX, source->name), MXK_U8, rows,
                columns / LAYOUT_BLOCK);
}

void run_quantize(const options *given) {
    static conversion run;
    begin_conversion(&run, given);
    const st_tensor *sources = run.input.tensors;
    run.selected = select_tensors(&run.input, given);
    for (size_t i = 0; i < run.input.count; i++) {
        if (run.selected[i])
            plan_weight(&run, &sources[i]);
        else
            plan_copy(&run, &sources[i]);
    }
    open_output(&run);

    error_sum total = {0};
    double worst = -1;
    const char *worst_name = "";
    size_t converted = 0;
    for (size_t i = 0; i < run.input.count; i++) {
        const st_tensor *targets = &run.outputs[i + converted];
        if (!run.selected[i]) {
            copy_tensor(&run, &sources[i], targets);
            continue;
        }
        const error_sum own = quantize_weight(&run, &sources[i], targets);
        converted++;
        merge(&total, own);
        if (relative_error(own) <= worst) continue;
        worst = relative_error(own);
        worst_name = sources[i].name;
    }
    finish_conversion(&run, converted);
    say("error    %.2f%% of the weights' RMS; worst %.2f%%, in %s", 100 * relative_error(total),
        100 * worst, worst_name);
    free_conversion(&run);
}
