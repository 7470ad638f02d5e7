#include "shim/turns.h"

/* A turn outlasts its work by this much, for a program that waits for each kernel. */
#define LINGER_NS (150 * US)

#define SWITCH_NS (170 * US)

/* A sleep overshoots by about this much. */
#define WAKE_EARLY_NS (70 * US)
#define POLL_NS (100 * US)

/* A place in the queue is kept for this long past the time of waking. */
#define PLACE_KEPT_NS (1 * MS)

/* Longer turns are waited for only by those whose own kernels are as long. */
#define PATIENCE_NS (60 * MS)

static bool yields_in_company(const struct gpu *gpu)
{
    return gpu->sharing.neighbours.has_yielders && gpu->yielding.on;
}

static bool takes_turns(const struct gpu *gpu, int64_t now)
{
    return (gpu->sharing.neighbours.has_rivals && gpu_cap_binds(gpu, now)) ||
           yields_in_company(gpu);
}

static int64_t linger(const struct gpu *gpu)
{
    return max64(yields_in_company(gpu) ? yield_linger(&gpu->yielding.governor) : 0, LINGER_NS);
}

/* A turn's work starts late, as the GPU has to turn to us. Forecasts lack that until an audit. */
static int64_t unforeseen(const struct gpu *gpu)
{
    return gpu->meter.billed_until_ns < gpu->sharing.turn_from_ns ? SWITCH_NS : 0;
}

static void hold_until(struct sharing *sharing, int64_t until_ns)
{
    sharing->turn_until_ns = until_ns;
    if (sharing_board(sharing))
        sharing->row->turn_until_ns = until_ns;
}

/* A yielding process mostly hands its turn over without lingering, and may extend it until the last
 * moment. So we watch for its end, and never begin early. */
static int64_t wait_for_end(const struct gpu *gpu, int64_t left_ns)
{
    if (!yields_in_company(gpu))
        return left_ns - WAKE_EARLY_NS;
    return left_ns > 0 ? max64(left_ns - YIELD_LINGER_NS - SWITCH_NS, POLL_NS) : 0;
}

static int64_t wait_for(const struct gpu *gpu, const struct board *board,
                        const struct board_row *row, int64_t deadline_ns, int64_t now)
{
    if (!row->yields != !gpu->yielding.on)
        return 0;
    int64_t until_ns = row->turn_until_ns;
    int64_t wait_ns =
        until_ns > now && until_ns <= deadline_ns ? wait_for_end(gpu, until_ns - now) : 0;
    if (wait_ns > 0 && (until_ns < now + PATIENCE_NS || board_row_is_live(board, row, NULL)))
        return wait_ns;
    int64_t queued_since_ns = gpu->sharing.queued_since_ns;
    return row->queued_until_ns > now && row->queued_since_ns < queued_since_ns ? POLL_NS : 0;
}

static int64_t longest_wait(const struct gpu *gpu, const struct board *board, int64_t deadline_ns,
                            int64_t now)
{
    const struct sharing *sharing = &gpu->sharing;
    int64_t wait_ns = 0;
    for (int index = 0; index < board_rows_used(board); index++) {
        const struct board_row *row = &board->file->rows[index];
        if (row != sharing->row && row->gpu == sharing->gpu_key)
            wait_ns = max64(wait_ns, wait_for(gpu, board, row, deadline_ns, now));
    }
    return wait_ns;
}

/* We publish our place before we look at the others', and take the turn before we give up the
 * place. So of two that arrive together, one nearly always sees the other. */
int64_t turns_wait(struct gpu *gpu, int64_t forecast_ns, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    bool needed = takes_turns(gpu, now) && now >= sharing->turn_until_ns;
    struct board *board = needed ? sharing_board(sharing) : NULL;
    if (!board) {
        sharing->queued_since_ns = 0;
        return 0;
    }
    struct board_row *row = sharing->row;
    if (!sharing->queued_since_ns)
        sharing->queued_since_ns = now;
    row->queued_since_ns = sharing->queued_since_ns;
    row->queued_until_ns = now + PLACE_KEPT_NS;

    int64_t deadline_ns = sharing->queued_since_ns + max64(PATIENCE_NS, 3 * forecast_ns);
    int64_t wait_ns = now < deadline_ns ? longest_wait(gpu, board, deadline_ns, now) : 0;
    if (wait_ns) {
        row->queued_until_ns = now + wait_ns + PLACE_KEPT_NS;
        return wait_ns;
    }
    row->turn_until_ns = sharing->turn_until_ns = now + linger(gpu);
    row->queued_until_ns = sharing->queued_since_ns = 0;
    sharing->turn_from_ns = now;
    return 0;
}

void turns_extend(struct gpu *gpu, int64_t until_ns, int64_t now)
{
    until_ns += linger(gpu) + unforeseen(gpu);
    if (takes_turns(gpu, now) && until_ns > gpu->sharing.turn_until_ns + LINGER_NS / 3)
        hold_until(&gpu->sharing, until_ns);
}

void turns_end(struct gpu *gpu, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    sharing->queued_since_ns = 0;
    if (sharing->turn_until_ns > now)
        hold_until(sharing, gpu->meter.until_ns + unforeseen(gpu));
}
