/* Two governors that turn a sensor's readings into a duty: one for watts, one for degrees. Pure.
 * Each is stepped about ten times a second with the duty that was really used since the last step.
 */
#ifndef SHIM_PACE_CLIMATE_H
#define SHIM_PACE_CLIMATE_H

#include <stdbool.h>

#include "shim/units.h"

#define CLIMATE_FLOOR ((share_t)(0.02 * SHARE_ALL))

struct climate {
    double limit;
    double duty;
    double reading, usage; /* smoothed */
    double age_s;
    double hopeless_s; /* for how long the limit has been exceeded even at the floor */
};

typedef share_t climate_step(struct climate *climate, double reading, double usage, double seconds);

void climate_init(struct climate *climate, double limit);
climate_step climate_step_power;
climate_step climate_step_temperature;

/* Whether the card stays over the limit although we hardly use it. */
bool climate_is_hopeless(const struct climate *climate);

#endif
