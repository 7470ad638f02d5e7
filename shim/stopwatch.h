/* Times a thread's polling for another thread of its process. Ctrl-Z stops both, and must not use
 * up the time that the other one is given. Start it zeroed. It has one user at a time. */
#ifndef SHIM_STOPWATCH_H
#define SHIM_STOPWATCH_H

#include "shim/os.h"

#define STOPWATCH_LONGEST_GAP_NS (10 * MS)

struct stopwatch {
    int64_t read_at_ns, total_ns;
};

static inline int64_t stopwatch_read(struct stopwatch *watch)
{
    int64_t now = os_now();
    if (watch->read_at_ns)
        watch->total_ns += min64(now - watch->read_at_ns, STOPWATCH_LONGEST_GAP_NS);
    watch->read_at_ns = now;
    return watch->total_ns;
}

#endif
