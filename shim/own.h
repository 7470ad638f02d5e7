/* What the public API may ask of, and change in, this process. Any thread may call. */
#ifndef SHIM_OWN_H
#define SHIM_OWN_H

#include "shim/board/board.h"

/* The process's board, opened at the first call. NULL if it is unusable, which is warned of once.
 * Call again before each use. */
struct board *own_board(void);

/* Gives up the board, with one warning. */
void own_lose_board(void);

/* For a forked child, which inherits none of the locks. */
void own_disown_rows(void);

/* Replaces the process's own cap on every GPU. Those of its group and trees still apply. */
void own_set_duty(share_t duty);

/* The cap in force on a device, or that would be if the process launched on it alone. */
share_t own_duty(int device);

struct own_figures {
    uint64_t launches;
    int64_t busy_ns, slept_ns, longest_ns;
    share_t recent_duty;
};

/* Zeroes before the first launch. A process without a cap is metered from the first call on. */
struct own_figures own_figures(int device);

#endif
