/* Opens the board and tells who on it is alive. Used by the library and by the command.
 *
 * A process opens it once and never closes it, since closing any descriptor of the file would drop
 * the process's locks. Any thread may call the other functions. */
#ifndef SHIM_BOARD_BOARD_H
#define SHIM_BOARD_BOARD_H

#include <sys/types.h>

#include "shim/board/layout.h"

#define BOARD_DEFAULT_DIRECTORY "/dev/shm/gputhrottle-%u" /* takes the user's number */

struct board {
    struct board_file *file;
    int descriptor;
    dev_t device;
    ino_t inode;
    atomic_bool own[BOARD_ROWS]; /* the kernel does not report a process's locks to itself */
};

struct board_error {
    char text[400]; /* names the path, the cause and the fix */
};

/* Makes the directory (but not its parents) and the board where they are missing. `directory` is
 * "" for the default. */
bool board_open(struct board *board, const char *directory, struct board_error *error);

/* Call before each use of the mapping: touching a file that has been cut short raises SIGBUS. */
bool board_is_intact(const struct board *board);

static inline int board_rows_used(const struct board *board)
{
    return (int)min64(board->file->rows_used, BOARD_ROWS);
}

/* Raises one of the file's counts of entries used. */
void board_note_used(_Atomic uint32_t *used, int index);

/* Locks a vacant row and clears it. NULL if all are taken. */
struct board_row *board_claim_row(struct board *board, int64_t now);

/* `pid`, if not NULL, gets the owner's PID as this process sees it: 0 if it is out of sight. */
bool board_row_is_live(const struct board *board, const struct board_row *row, pid_t *pid);

bool board_row_has_scope(const struct board_row *row, uint64_t key);
bool board_scope_is_live(const struct board *board, uint64_t key);

/* The row's busy time up to `now`, leaving out work that is still queued. */
int64_t board_row_busy_ns(const struct board_row *row, int64_t now);

/* The lock behind gputhrottle_try_acquire(). It is held by a process, not by a thread. */
bool board_try_hold_gpu(const struct board *board, uint64_t gpu);
void board_release_gpu(const struct board *board, uint64_t gpu);
bool board_gpu_is_held_by_another(const struct board *board, uint64_t gpu);

#endif
