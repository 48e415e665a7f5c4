/* mxkit inspect: what a checkpoint holds, from its headers alone. */
#include <inttypes.h>

#include "model/config.h"
#include "model/weights.h"
#include "options.h"

static void add_to(json_object *object, const char *key, int64_t amount) {
    put_int(object, key, json_object_get_int64(json_object_object_get(object, key)) + amount);
}

static json_object *describe(const model *from, const weight_list *list) {
    json_object *report = new_object();
    put_text(report, "path", from->path);
    put(report, "model_type", json_object_get(config_value(from->config, "model_type")));
    put(report, "quant_method",
        json_object_get(json_object_object_get(config_value(from->config, "quantization_config"),
                                               "quant_method")));
    put_int(report, "shards", from->shard_count);
    put_int(report, "bytes", from->bytes);
    put_int(report, "elements", 0);
    json_object *formats = put(report, "formats", new_object()),
                *tensors = put(report, "tensors", new_array());
    for (const weight *w = list->items; w < list->items + list->count; w++) {
        json_object *entry = append(tensors, new_object());
        put_text(entry, "name", w->name);
        put(entry, "shape", shape_of(w));
        put_text(entry, "format", encoding_name(w));
        put_int(entry, "bytes", stored_bytes(w));
        put_text(entry, "shard", shard_name(w->data->file));

        json_object *total = json_object_object_get(formats, encoding_name(w));
        if (!total) total = put(formats, encoding_name(w), new_object());
        add_to(total, "tensors", 1);
        add_to(total, "elements", elements_of(w));
        add_to(total, "bytes", stored_bytes(w));
        add_to(report, "elements", elements_of(w));
    }
    return report;
}

static int64_t number(json_object *object, const char *key) {
    return json_object_get_int64(json_object_object_get(object, key));
}

static void print_table(const weight_list *list, json_object *report) {
    for (const weight *w = list->items; w < list->items + list->count; w++) {
        json_object *shape = shape_of(w);
        say("%-10s%11s  %-18s %s", encoding_name(w), format_size((double)stored_bytes(w)).text,
            compact_json(shape), w->name);
        json_object_put(shape);
    }
    say("%s", "");
    json_object_iter format;
    json_object *formats = json_object_object_get(report, "formats");
    json_object_object_foreachC (formats, format) {
        const int64_t elements = number(format.val, "elements"),
                      bytes = number(format.val, "bytes");
        say("%-10s%11s  tensors: %" PRId64 ", elements: %" PRId64 ", bits each: %.2f", format.key,
            format_size((double)bytes).text, number(format.val, "tensors"), elements,
            elements ? 8 * (double)bytes / (double)elements : 0);
    }
    say("%-10s%11s  shards: %" PRId64 ", elements: %" PRId64, "all",
        format_size((double)number(report, "bytes")).text, number(report, "shards"),
        number(report, "elements"));
}

void run_inspect(const options *given) {
    static model opened;
    static weight_list list;
    open_model(&opened, given->input);
    list = find_weights(&opened);
    json_object *report = describe(&opened, &list);
    if (given->json)
        print_json(json_object_get(report));
    else
        print_table(&list, report);
    json_object_put(report);
    free_weights(&list);
    close_model(&opened);
}
