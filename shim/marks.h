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

/* Ends the open segments that the calling thread has left in a context, before it stops to wait. */
void marks_close_own(struct gpu *gpu, CUcontext context);

/* The legacy stream and the blocking streams wait for each other, so something queued on one may
 * also come before the next launch on the other. */
void marks_seal_implied(struct gpu *gpu, struct lane_key key);

/* Likewise when it may come before the next launch on any stream. */
void marks_seal_all(struct gpu *gpu);

/* Waits, for a limited time, until no mark is being recorded on the lane; or on any, if NULL. */
void marks_await_recorders(struct gpu *gpu, const struct lane *lane);

/* A record on the legacy stream destroys the capture of any blocking stream. Between these two
 * calls, which bracket the start of a capture, we make none. They need no lock. */
void marks_spare_legacy_stream(void);
void marks_resume_legacy_stream(void);

#endif
