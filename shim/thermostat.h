/* Keeps a GPU under GPUTHROTTLE_MAX_TEMP and GPUTHROTTLE_MAX_POWER.
 *
 * A sensor can take milliseconds to read, so a thread of ours reads it: the only one that the
 * library ever starts, and only with one of these settings. It ends when the GPU has been idle for
 * a while, so that it cannot keep a process alive, and starts again with the next launch. */
#ifndef SHIM_THERMOSTAT_H
#define SHIM_THERMOSTAT_H

#include "shim/pace/climate.h"
#include "shim/probe/sensor.h"

struct gpu;

enum { THERMOSTAT_TEMPERATURE, THERMOSTAT_POWER, THERMOSTAT_GOVERNORS };

struct thermostat {
    /* Guarded by the GPU's lock. */
    bool running;
    share_t duty[THERMOSTAT_GOVERNORS]; /* 0 where there is no such limit */

    /* The thread's own. */
    bool opened;
    struct sensor sensor;
    struct climate climates[THERMOSTAT_GOVERNORS];
    bool warned[THERMOSTAT_GOVERNORS];
};

bool thermostat_is_wanted(void);

/* Starts the thread if it is wanted and not running. Needs the GPU's lock. */
void thermostat_keep_running(struct gpu *gpu);

#endif
