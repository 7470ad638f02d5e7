/* Which long kernels on a GPU were cut, and why the others were not. The GPU's lock guards it. */
#ifndef SHIM_SLICE_REPORT_H
#define SHIM_SLICE_REPORT_H

#include <stdint.h>

#include "shim/slice/refusal.h"

/* Later kernels go unreported. */
#define REPORT_KERNELS 32

struct report {
    int count;
    struct reported {
        char name[160];
        uint64_t launches, pieces;
        struct refusal refusal; /* for a long launch that was left whole */
    } kernels[REPORT_KERNELS];
    const struct reported *last_refused;
};

struct report_text {
    char text[400];
};

void report_cut(struct report *report, const char *name, uint64_t pieces);
void report_refusal(struct report *report, const char *name, struct refusal refusal);

/* "left NAME uncut: the reason; what the user can do". */
struct report_text report_explain(const struct reported *kernel);

#endif
