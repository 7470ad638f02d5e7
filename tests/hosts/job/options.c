#include "tests/hosts/job/job.h"

struct option_row {
    const char *name, *fallback;
    const char **text;
    double *number;
};

static void set(const struct option_row *option, const char *value)
{
    if (option->text)
        *option->text = value;
    if (option->number)
        *option->number = strtod(value, NULL);
}

void options_parse(struct options *options, char **arguments)
{
    const struct option_row table[] = {
        {"load", "steady", .text = &options->load},
        {"call", "cuLaunchKernel", .text = &options->call},
        {"stream", "non-blocking", .text = &options->stream},
        {"count", "cuLaunchKernel", .text = &options->count},
        {"kernel_us", "500", .number = &options->kernel_us},
        {"host_us", "0", .number = &options->host_us},
        {"seconds", "2", .number = &options->seconds},
        {"warm_up_s", "0.2", .number = &options->warm_up_s},
        {"pause_s", "0", .number = &options->pause_s},
        {"timer_us", "0", .number = &options->timer_us},
        {"streams", "1", .number = &options->streams},
        {"threads", "1", .number = &options->threads},
        {"devices", "1", .number = &options->devices},
        {"sync_every", "0", .number = &options->sync_every},
        {"seed", "1", .number = &options->seed},
        {"fork", "0", .number = &options->fork},
        {"close_descriptors", "0", .number = &options->close_descriptors},
        {"foreign", "", .text = &options->foreign},
        {"frame_ms", "8", .number = &options->frame_ms},
        {"unbroken", "0", .number = &options->unbroken},
        {"vary", "0", .number = &options->vary},
        {"hz", "60", .number = &options->hz},
        {"gap_ms", "20", .number = &options->gap_ms},
        {"foreign_start_s", "-1e9", .number = &options->foreign_start_s},
        {"foreign_stop_s", "1e9", .number = &options->foreign_stop_s},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        set(&table[i], table[i].fallback);
    for (; *arguments; arguments++) {
        char *value = *arguments;
        const char *name = strsep(&value, "=");
        REQUIRE(value);
        set(ROW_NAMED(table, name), value);
    }
    REQUIRE(options->streams >= 1 && options->streams <= MAX_STREAMS);
}
