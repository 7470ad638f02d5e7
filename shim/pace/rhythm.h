/* Finds the period in the arrivals of another program's work, if there is one. Pure. */
#ifndef SHIM_PACE_RHYTHM_H
#define SHIM_PACE_RHYTHM_H

#include "shim/units.h"

#define RHYTHM_ARRIVALS 16

struct rhythm {
    int count;
    int64_t arrivals_ns[RHYTHM_ARRIVALS]; /* oldest first */
    int64_t period_ns;                    /* 0 if there is none */
    int64_t beat_ns;                      /* the latest arrival that kept the period */
};

/* Work arrived at some time between these two. */
void rhythm_note(struct rhythm *rhythm, int64_t earliest_ns, int64_t latest_ns);

/* The arrival that is expected next, which may be slightly overdue; INT64_MAX if none is. */
int64_t rhythm_next(const struct rhythm *rhythm, int64_t now);

#endif
