#include "shim/probe/busy.h"

#include "shim/board/controls.h"
#include "shim/board/keys.h"

bool busy_row_is_paused(const struct board *board, const struct board_row *row)
{
    for (int scope = 0; scope < SCOPES; scope++)
        if (controls_read(board, row->scopes[scope]).paused)
            return true;
    return false;
}

static bool another_has_work(const struct board *board, uint64_t gpu, int64_t now, pid_t *pid)
{
    for (int index = 0; index < board_rows_used(board); index++) {
        const struct board_row *row = &board->file->rows[index];
        if (row->gpu == gpu && row->active_until_ns > now && !board->own[index] &&
            board_row_is_live(board, row, pid) && !busy_row_is_paused(board, row))
            return true;
    }
    return false;
}

struct busy busy_ask(const struct board *board, const struct sensor *sensor,
                     const unsigned char uuid[16], int64_t now)
{
    struct busy busy = {BUSY_UNKNOWN, 0, 0};
    uint64_t gpu = keys_gpu(uuid);
    if (board && another_has_work(board, gpu, now, &busy.pid))
        busy.verdict = BUSY_LAUNCHING;
    else if (board && board_gpu_is_held_by_another(board, gpu))
        busy.verdict = BUSY_HELD;
    else if (sensor_load(sensor, &busy.load))
        busy.verdict = busy.load ? BUSY_LOADED : BUSY_FREE;
    return busy;
}
