/* How long another program's work has lately kept the GPU. Pure. */
#ifndef SHIM_PACE_STAYS_H
#define SHIM_PACE_STAYS_H

#include "shim/units.h"

#define STAYS_KEPT 8

struct stays {
    unsigned count;
    int64_t lengths_ns[STAYS_KEPT];
};

void stays_note(struct stays *stays, int64_t length_ns);

/* 0 until one has been noted. */
int64_t stays_shortest(const struct stays *stays);

/* The shortest, but now and then less. A stay that is too long may keep ending inside the other
 * program's next frame, and so confirm itself. */
int64_t stays_to_try(const struct stays *stays);

#endif
