/* Tells the yield governor (policy/yield.h) what the meter sees. The GPU's lock must be held. */
#pragma once

#include "shim/meter/meter.h"
#include "shim/policy/yield.h"

struct yielding {
    struct yield governor;
    int64_t probed_ns;
    int64_t told_ns;           /* stands for what we last left for the process whose turn is next */
    int64_t billed_ns;         /* shows whether our work advances */
    int64_t draining_since_ns; /* 0 unless a launch waits for our own work */
    bool gave_up;              /* on that work, which may be waiting for the launch */
    bool has_piled_up;         /* what was launched meanwhile is still queued */
};

/* Takes in the audit's findings. Returns whether another program is known to be at work. */
bool yielding_observe(struct yielding *yielding, const struct meter *meter, int ordinal);

/* What the next launch on the stream is to do. A wait of 0 ns means to look again at once.
 * `turn_from_ns` is NULL unless another yielding process takes turns with us. */
struct yield_step yielding_next(struct yielding *yielding, const struct meter *meter,
                                const struct stream *stream, const struct outlook *outlook,
                                bool is_piece, const int64_t *turn_from_ns, int64_t now);
