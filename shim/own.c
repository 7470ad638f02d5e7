#include "shim/own.h"

#include "shim/gpu.h"
#include "shim/os.h"
#include "shim/process.h"
#include "shim/watch.h"

static struct board board;
static atomic_bool usable; /* publishes `board` */

static void open_board(void)
{
    OS_NO_CANCEL;
    struct board_error error;
    process_read_settings();
    if (board_open(&board, process_settings.directory, &error))
        usable = true;
    else
        log_line(LOG_WARN, "%s; capping this process on its own", error.text);
}

void own_lose_board(void)
{
    if (atomic_exchange(&usable, false))
        log_line(LOG_WARN, "the shared board was damaged, removed or closed; capping this process "
                           "on its own from now on");
}

struct board *own_board(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_board);
    if (usable && !board_is_intact(&board))
        own_lose_board();
    return usable ? &board : NULL;
}

void own_disown_rows(void)
{
    for (int index = 0; index < BOARD_ROWS; index++)
        board.own[index] = false;
}

/* NULL in a forked child, where the lock may be held by a thread that is gone. */
static struct gpu *visit(int device)
{
    struct gpu *gpu = process_is_on() ? gpu_at(device) : NULL;
    if (gpu) {
        gpu_lock(gpu);
        gpu_audit(gpu, os_now());
        sharing_visit(gpu, false, os_now());
    }
    return gpu;
}

void own_set_duty(share_t duty)
{
    scopes_set_own_duty(duty);
    for (int device = 0; device < MAX_DEVICES; device++) {
        struct gpu *gpu = visit(device);
        if (gpu)
            gpu_unlock(gpu);
    }
}

share_t own_duty(int device)
{
    struct gpu *gpu = visit(device);
    if (gpu) {
        share_t duty = gpu->sharing.cap;
        gpu_unlock(gpu);
        return duty;
    }
    struct scopes scopes;
    process_read_settings();
    scopes_init(&scopes, (int)clamp64(device, 0, MAX_DEVICES - 1));
    scopes_refresh(&scopes, own_board());
    int64_t duty = SHARE_ALL;
    for (int scope = 0; scope < SCOPES; scope++)
        duty = min64(duty, scopes.each[scope].cap);
    return (share_t)duty;
}

struct own_figures own_figures(int device)
{
    process_wants_figures = true;
    struct gpu *gpu = visit(device);
    if (!gpu)
        return (struct own_figures){0};
    gpu->launches += watch_take_launches();
    struct own_figures figures = {
        .launches = gpu->launches,
        .busy_ns = max64(gpu->sharing.busy.total_ns, 0),
        .slept_ns = gpu->slept_ns,
        .longest_ns = gpu->meter.longest_ns,
        .recent_duty = gpu->sharing.busy.value,
    };
    gpu_unlock(gpu);
    return figures;
}
