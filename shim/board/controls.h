/* The command's orders on the board: a new cap for a scope, or a pause. Any thread may call. */
#ifndef SHIM_BOARD_CONTROLS_H
#define SHIM_BOARD_CONTROLS_H

#include "shim/board/board.h"

struct control {
    bool paused;
    share_t duty; /* 0 if never set */
    int64_t duty_at_ns;
};

struct control controls_read(const struct board *board, uint64_t key);

/* The scope's entry, to write to; `pid` is 0 for a group. NULL if every entry is in use. */
struct board_control *controls_entry(struct board *board, uint64_t key, pid_t pid, int64_t now);

void controls_forget(struct board *board, uint64_t key);

#endif
