/* Connects the yield governor (pace/yield.h) to a GPU's meter and streams. The GPU's lock must be
 * held. */
#ifndef SHIM_YIELDING_H
#define SHIM_YIELDING_H

#include "shim/pace/yield.h"

struct gpu;
struct lane;
struct outlook;

struct yielding {
    bool on;
    struct yield governor;
    int64_t probed_ns;
    int64_t billed_ns;         /* shows whether our work advances */
    int64_t draining_since_ns; /* 0 unless a launch waits for our own work */
    bool gave_up;              /* on that work, which may be waiting for the launch */
};

/* Hands the audit's findings to the governor. */
void yielding_observe(struct gpu *gpu);

/* What the next launch on the lane is to do. For YIELD_PROBE the
 * caller calls yielding_probe(). A wait of 0 ns means to look again at once. */
struct yield_step yielding_next(struct gpu *gpu, struct lane *lane, const struct outlook *outlook,
                                int64_t now);

/* Drops the lock for a while. */
void yielding_probe(struct gpu *gpu, struct lane *lane);

#endif
