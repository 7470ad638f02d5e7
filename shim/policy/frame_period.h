/* Finds the period in the arrivals of another program's work, if there is one. Pure. */
#pragma once

#include <stdbool.h>

#include "shim/base/units.h"

#define FRAME_PERIOD_ARRIVALS 16

struct frame_period {
    int count;
    int64_t arrivals_ns[FRAME_PERIOD_ARRIVALS]; /* oldest first */
    int64_t period_ns;                          /* 0 if there is none */
    int64_t beat_ns;                            /* the latest arrival that kept the period */
    int64_t confirmed_ns;                       /* the latest that was seen to come on time */
};

/* Work arrived at some time between these two. */
void frame_period_note(struct frame_period *frame_period, int64_t earliest_ns, int64_t latest_ns);

/* Whether arrivals have lately been so punctual that the next need not be watched for. */
bool frame_period_is_trusted(const struct frame_period *frame_period, int64_t now);

/* The same, or the one that is due to be watched for now and then has not yet come. */
bool frame_period_is_steady(const struct frame_period *frame_period, int64_t now);

/* Work is taken to have arrived when it was expected. */
void frame_period_assume(struct frame_period *frame_period, int64_t expected_ns);

/* The arrival that is expected next, which may be slightly overdue; INT64_MAX if none is. */
int64_t frame_period_next(const struct frame_period *frame_period, int64_t now);
