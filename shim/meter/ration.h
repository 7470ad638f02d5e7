/* Rations something to once in an interval, on average, with a few saved up. Pure. */
#ifndef SHIM_METER_RATION_H
#define SHIM_METER_RATION_H

#include <stdbool.h>

#include "shim/units.h"

struct ration {
    int64_t used_until_ns;
};

static inline bool ration_is_ready(const struct ration *ration, int64_t now)
{
    return ration->used_until_ns <= now;
}

static inline bool ration_take(struct ration *ration, int64_t now, int64_t interval_ns, int saved)
{
    if (!ration_is_ready(ration, now))
        return false;
    ration->used_until_ns = max64(ration->used_until_ns, now - saved * interval_ns) + interval_ns;
    return true;
}

#endif
