/* All that a launch costs while nothing limits the process: a count, and now and then a look at a
 * cheap clock. Every few milliseconds one launch takes the long way, to see whether that has
 * changed. Each thread has its own state. */
#ifndef SHIM_WATCH_H
#define SHIM_WATCH_H

#include "shim/os.h"
#include "shim/sharing.h"

#define WATCH_MOST_SKIPS 31

extern THREAD_LOCAL struct watch {
    uint64_t launches; /* that have passed since the last long way */
    int skips;         /* launches left before the next look at the clock */
    int stride;
    int64_t due_ns;
} watch;

static inline bool watch_waves_through(void)
{
    if (!watch.skips)
        return false;
    watch.skips--;
    watch.launches++;
    return true;
}

static inline bool watch_is_due(void)
{
    if (os_now_coarse() >= watch.due_ns)
        return true;
    watch.skips = watch.stride;
    watch.launches++;
    return false;
}

/* Called only once a launch has got as far as the board: one into a capture does not. At the rate
 * of the `passed` launches, the clock is then read at least eight times between visits. */
static inline void watch_postpone(uint64_t passed)
{
    watch.due_ns = os_now_coarse() + SHARING_VISIT_NS;
    watch.stride = (int)min64((int64_t)(passed / 8), WATCH_MOST_SKIPS);
}

static inline uint64_t watch_take_launches(void)
{
    uint64_t launches = watch.launches;
    watch.launches = 0;
    return launches;
}

#endif
