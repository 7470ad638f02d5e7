/* The short cut for a run of short launches into one stream. Any thread may call.
 *
 * Asking the driver about the stream and reading the clock cost more than all else in a launch.
 * Neither is needed while the lane has an open segment, since whatever could capture or destroy
 * the stream closes that first. So while the cap does not bind, a launch leaves an allowance for
 * the next few, which ends where the segment should. */
#ifndef SHIM_EXPRESS_H
#define SHIM_EXPRESS_H

#include "shim/gpu.h"

struct launch_call;

/* Called with the lock held, after a launch has been entered the long way. */
void express_allow(struct gpu *gpu, struct lane *lane, CUcontext context, int64_t now);

/* Enters the launch and fills in the call, or returns false. `stream` is not NULL. */
bool express_enter(struct launch_call *call, CUstream stream, const struct work *work);

#endif
