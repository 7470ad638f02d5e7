/* Puts our events into the program's streams without disturbing it. Any thread may call.
 *
 * The functions that take a GPU need its lock, and drop it for a while. So the lane may have been
 * retired by the time that they return, which its generation shows. */
#ifndef SHIM_MARKS_H
#define SHIM_MARKS_H

#include "shim/gpu.h"

/* Records a mark on a stream that the calling thread can name. On failure the open segment is
 * written off, unless another thread is marking the lane. */
bool marks_record(struct gpu *gpu, struct lane *lane, enum mark_purpose purpose);

/* Ends the open segment because something other than a launch comes next. Afterwards no thread
 * touches the stream on our behalf until the program launches into it again. */
void marks_seal(struct gpu *gpu, struct lane *lane);

/* The same before a call that only waits or polls. If another thread is launching into the lane,
 * our mark could get there first, so that thread is left to end the segment. */
void marks_seal_for_wait(struct gpu *gpu, struct lane *lane);

/* Ends the open segments that the calling thread has left in a context, before it stops to wait. */
void marks_close_own(struct gpu *gpu, CUcontext context);

/* The legacy stream and the blocking streams wait for each other. So before anything is queued on
 * one, this ends the open segments on the other, whichever thread's they are. A mark that came
 * later would wait for that work, which may in turn be waiting for the program to get past it. */
void marks_seal_implied(struct gpu *gpu, struct lane_key key);

/* The same before a launch, which is then forecast to start after that other work. False if its
 * lane has been retired meanwhile. */
bool marks_order_launch(struct gpu *gpu, struct lane *lane, struct lane_key key);

/* Once it is entered. If another thread has opened such a segment meanwhile, ours is to end with
 * this launch, as express launches could otherwise go on into both. Keeps the lock. */
void marks_settle_race(struct gpu *gpu, struct lane *lane, struct lane_key key);

/* A copy or a wait queued on one of those may also come before the next launch on the other. */
void marks_expect_implied_wait(struct gpu *gpu, struct lane_key key);

/* Likewise when it may come before the next launch on any stream. */
void marks_expect_wait_on_all(struct gpu *gpu);

/* Waits, for a limited time, until no mark is being recorded on the lane; or on any, if NULL. */
void marks_await_recorders(struct gpu *gpu, const struct lane *lane);

/* A record on the legacy stream destroys the capture of any blocking stream. Between these two
 * calls, which bracket the start of a capture, we make none. They need no lock. */
void marks_spare_legacy_stream(void);
void marks_resume_legacy_stream(void);

#endif
