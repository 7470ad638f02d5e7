/* The one loop in which the program is kept waiting for the GPU's sake. Any thread may call, with
 * no lock held. */
#pragma once

#include "shim/gpu/gpu.h"

/* Waits until the launch may go, queues its gate if it needs one, and fills in all but its `work`.
 * Returns its GPU, locked, or NULL if the launch is to pass unmetered or `is_too_long`. */
struct gpu *wait_and_lock(struct stream_key key, struct candidate *launch);

/* Whether no other thread is in the loop. */
bool wait_is_empty(void);

/* Waits briefly for kernels on other streams that may be waiting for the host. False if one runs
 * on. */
bool wait_for_other_streams(struct stream_key key);

enum piece_wait { PIECES_HAVE_ROOM, PIECES_UNPACED, PIECES_STUCK };

/* Waits until at most `allowed` launches on the stream are unfinished, the last being `last_ns`
 * long. One that overstays by `patience_ns` may be waiting for this very thread. */
enum piece_wait wait_for_pieces(struct stream_key key, unsigned allowed, int64_t last_ns,
                                int64_t patience_ns);
