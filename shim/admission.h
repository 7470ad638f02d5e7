/* Keeps a launch waiting until it may go. This is the only place where the program is paced. */
#ifndef SHIM_ADMISSION_H
#define SHIM_ADMISSION_H

#include "shim/gpu.h"

struct admitted {
    struct gpu *gpu; /* locked */
    struct lane *lane;
    struct forecast forecast;
    int64_t now;
};

/* Returns false, with no lock held, if the launch is to pass unmetered. */
bool admission_wait(struct lane_key key, const struct work *work, struct admitted *admitted);

#endif
