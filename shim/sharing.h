/* This process's dealings with the others on one GPU, through its row on the board. The GPU's lock
 * guards it. Without a usable board, every cap applies to the process alone.
 *
 * The board is visited every few milliseconds, from a launch or a sleep, and never by a thread of
 * ours. A visit reads the orders and the peers, sets the budget's duty, and publishes the row. */
#ifndef SHIM_SHARING_H
#define SHIM_SHARING_H

#include "shim/neighbours.h"

#define SHARING_VISIT_NS (5 * MS)

struct gpu;

struct sharing {
    struct board_row *row; /* NULL without a board */
    uint64_t token, gpu_key;
    unsigned char uuid[16]; /* zeroes if the driver would not say */
    struct scopes scopes;

    int64_t visit_due_ns;
    int64_t published_until_ns;
    int64_t active_until_ns;
    int64_t engaged_ns; /* since when this GPU needs metering; 0 if it does not */

    bool halted; /* paused, or behind a strict reservation */
    share_t cap; /* the lowest that applies; 0 behind a strict reservation */
    enum cap_source source;
    bool held_back; /* by another program's reservation */

    bool claimed; /* its part of the shared caps, at the last visit */
    int64_t hungry_until_ns;
    int64_t admitted_ns, unclaimed_ns; /* running totals */

    /* turns.c */
    int64_t turn_from_ns;
    int64_t turn_until_ns;
    int64_t queued_since_ns;

    const void *advised; /* what the row's advice is about */
    struct rate busy, blocked;
    struct neighbours neighbours;
};

/* Takes a row, before the GPU's first launch is admitted. */
void sharing_join(struct gpu *gpu, int64_t now);

/* `launching` says that the process has more work for the GPU than what is queued. */
void sharing_visit(struct gpu *gpu, bool launching, int64_t now);

/* A launch is about to sleep because of the cap. */
void sharing_note_hunger(struct gpu *gpu, int64_t now);

/* The program is about to block on work that has never been timed. The next visit ends this. */
void sharing_note_unknown_wait(struct gpu *gpu, int64_t now);

/* The board, if it is intact and the row is still ours. Otherwise sharing ends for this GPU. */
struct board *sharing_board(struct sharing *sharing);

#endif
