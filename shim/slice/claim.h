/* Gives a cut launch its stream to itself, in order of arrival. A stream never starts anything
 * before the last kernel has ended, so no other thread's work may come between the pieces.
 *
 * Any thread may call, with no lock held. A thread has one claim at most. */
#ifndef SHIM_SLICE_CLAIM_H
#define SHIM_SLICE_CLAIM_H

#include "shim/meter/lane.h"

struct claim;

/* Waits for the stream's earlier claims to end. NULL if there is no room for another. */
struct claim *claim_stream(struct lane_key key);

/* The same for any other work, which waits only for cut launches. */
struct claim *claim_beside_cuts(struct lane_key key);

/* Tells the waiters that this thread is still at work, if it has a claim. Call it before any sleep
 * that may go on for long. */
void claim_renew(void);

/* Takes NULL too. */
void claim_end(struct claim *claim);

#endif
