/* Lets capped processes use a GPU one after another. The GPU's lock must be held.
 *
 * When processes overlap, the driver slices time between them: their events then read up to twice
 * too long, and the switches waste time. A process whose cap binds has to wait anyway, so it waits
 * a little longer for its turn and keeps the credit. A turn is only a time on the board, so a
 * process that is stopped or killed in its turn delays nobody past that time.
 *
 * Yielding processes take turns too, or each would take the other for a program to avoid. They
 * and the rest ignore each other's turns, so that neither kind can starve the other. */
#ifndef SHIM_TURNS_H
#define SHIM_TURNS_H

#include "shim/gpu.h"

/* How long to sleep before a launch of this length; with 0, the turn is ours if one is needed. */
int64_t turns_wait(struct gpu *gpu, int64_t forecast_ns, int64_t now);

/* Keeps the turn at least until then. */
void turns_extend(struct gpu *gpu, int64_t until_ns, int64_t now);

/* Before a sleep: ends the turn with the work that is queued. */
void turns_end(struct gpu *gpu, int64_t now);

#endif
