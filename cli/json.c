#include <jansson.h>

#include "cli/formats.h"

enum { DIGITS = 9 };

static json_t *number_if(bool known, double value)
{
    return known ? json_real(value) : json_null();
}

static json_t *describe(const struct entry *entry)
{
    // clang-format off
    return json_pack("{si ss ss? ss si so ss so so sI sf sf ss so ss?}",
        "pid", entry->pid,
        "name", entry->name,
        "group", *entry->group ? entry->group : NULL,
        "gpu_uuid", entry->gpu.text,
        "device", entry->device,
        "cap", number_if(entry->cap < SHARE_ALL, (double)entry->cap / SHARE_ALL),
        "cap_source", survey_source_name(entry->source),
        "reserve", number_if(entry->reserve, (double)entry->reserve / SHARE_ALL),
        "duty", number_if(entry->duty >= 0, entry->duty),
        "launches", (json_int_t)entry->launches,
        "slept_seconds", (double)entry->slept_ns / SECOND,
        "longest_kernel_seconds", (double)entry->longest_ns / SECOND,
        "state", survey_state_name(entry->state),
        "multiprocessors", entry->multiprocessors ? json_integer(entry->multiprocessors) : json_null(),
        "advice", *entry->advice ? entry->advice : NULL);
    // clang-format on
}

bool json_print(const struct survey *survey, struct error *error)
{
    json_t *root = json_pack("{s[]}", "processes");
    bool whole = root;
    for (int i = 0; whole && i < survey->count; i++)
        whole = json_array_append_new(json_object_get(root, "processes"),
                                      describe(&survey->entries[i])) == 0;
    whole = whole && json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(DIGITS)) == 0;
    json_decref(root);
    putchar('\n');
    return whole || error_set(error, "cannot write the JSON");
}
