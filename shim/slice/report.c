#include "shim/slice/report.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define TRY_SMS "--sms can limit it instead"

static const struct {
    const char *reason, *advice;
} explanations[REFUSAL_KINDS] = {
    [REFUSAL_NO_PTX] = {"its code holds no PTX to rewrite",
                        "build it with nvcc -arch=sm_XX, which embeds PTX, or else " TRY_SMS},
    [REFUSAL_TOO_LARGE] = {"its module is too large",
                           "move it to a smaller file, or else " TRY_SMS},
    [REFUSAL_MALFORMED] = {"its fat binary or PTX could not be read", TRY_SMS},
    [REFUSAL_NO_DECOMPRESSOR] = {"its PTX is compressed and a library is missing", "install that"},
    [REFUSAL_CONSTRUCT] = {"its PTX uses something that is not known to be safe to cut", TRY_SMS},
    [REFUSAL_DEVICE_LAUNCH] = {"it launches kernels itself", TRY_SMS},
    [REFUSAL_VARIABLE] = {"a variable of its module could not be shared", TRY_SMS},
    [REFUSAL_COOPERATIVE] = {"a cooperative or cluster launch needs its blocks together", TRY_SMS},
    [REFUSAL_LAUNCH_OPTION] = {"its launch has a form that pieces cannot keep", TRY_SMS},
    [REFUSAL_GRAPH] = {"it was captured into a graph", "launch it directly, or else " TRY_SMS},
    [REFUSAL_ONE_WAVE] = {"its grid is one wave, so all blocks run at once",
                          "launch more blocks that each do less, or else " TRY_SMS},
    [REFUSAL_AWAITS_HOST] = {"its first blocks ran for seconds, and may be waiting for the host",
                             TRY_SMS},
    [REFUSAL_TWIN_FAILED] = {"its rewritten twin could not be compiled or launched", TRY_SMS},
    [REFUSAL_OLD_DRIVER] = {"the driver is older than CUDA 12.5", "update it"},
    [REFUSAL_NO_MEMORY] = {"there was no room to keep its twin", TRY_SMS},
};

static struct reported *entry_for(struct report *report, const char *name)
{
    struct reported *kernel = report->kernels;
    for (; kernel < report->kernels + report->count; kernel++)
        if (strncmp(kernel->name, name, sizeof(kernel->name) - 1) == 0)
            return kernel;
    if (report->count == REPORT_KERNELS)
        return NULL;
    report->count++;
    (void)snprintf(kernel->name, sizeof(kernel->name), "%s", name);
    return kernel;
}

void report_cut(struct report *report, const char *name, uint64_t pieces)
{
    struct reported *kernel = entry_for(report, name);
    if (kernel) {
        kernel->launches++;
        kernel->pieces += pieces;
    }
}

void report_refusal(struct report *report, const char *name, struct refusal refusal)
{
    struct reported *kernel = entry_for(report, name);
    if (kernel) {
        kernel->refusal = refusal;
        report->last_refused = kernel;
    }
}

struct report_text report_explain(const struct reported *kernel)
{
    const struct refusal *refusal = &kernel->refusal;
    bool detailed = *refusal->detail;
    struct report_text line;
    (void)snprintf(line.text, sizeof(line.text), "left %s uncut: %s%s%s%s; %s", kernel->name,
                   explanations[refusal->kind].reason, detailed ? " (" : "", refusal->detail,
                   detailed ? ")" : "", explanations[refusal->kind].advice);
    return line;
}
