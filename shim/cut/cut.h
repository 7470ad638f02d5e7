/* One launch that is being cut, and the feeding of its pieces to the GPU. Call with no lock held.
 *
 * The launching thread feeds them. If a signal handler keeps that thread, one that waits for the
 * stream takes over, and if the handler jumps out, the rest is queued first. So the stream's order
 * never lapses, and no grid is left half run. */
#pragma once

#include "shim/cut/cutter.h"
#include "shim/cut/side_stream.h"
#include "shim/launch/stream_order.h"

/* It lies on the launching thread's stack, so cuts can nest. */
struct cut {
    struct request request; /* first, so that a cutter's pointer converts back */
    struct pin pin;
    struct gpu *gpu;
    double expected_ns; /* of the whole launch; 0 if nothing is known */
    const struct cutter *cutter;
    void *job;
    struct shape shape;

    struct place place;
    _Atomic uintptr_t feeder; /* who alone may submit; odd while it does, which guards the next */
    struct side_stream side;
    bool has_begun;
    atomic_bool has_ended;
    struct feed *_Atomic outer; /* whose piece this whole cut is, until it has been told the end */

    _Atomic uint64_t launched, left, suspensions;
    _Atomic CUresult result;
    atomic_bool is_over; /* publishes `result` */
};

/* Runs an opened job. Nothing has run if `launched` is still 0, and then the original may. */
CUresult cut_run(struct cut *cut);

/* How long work may overstay before it is taken to wait for this thread. */
int64_t cut_patience_ns(bool may_wait);
