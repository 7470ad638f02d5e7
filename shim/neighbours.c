#include "shim/neighbours.h"

/* A row that asks for longer than this is believed only while its owner lives. */
#define BELIEVED_NS (60 * MS)

/* Another process may write its row just after we read the clock. */
#define SKEW_NS (1 * SECOND)
#define FORGOTTEN_NS (3600 * SECOND)

#define NEGLIGIBLE (SHARE_LEAST / 10)

/* Tells a row from garbage, and from one left before the machine restarted. */
static bool is_about(const struct board_row *row, uint64_t gpu, int64_t now)
{
    int64_t written_ns = row->written_ns;
    return row->gpu == gpu && row->token && written_ns < now + SKEW_NS &&
           written_ns > now - FORGOTTEN_NS;
}

/* No honest debt is much more than one kernel. */
static int64_t debt_of(const struct board_row *row, int64_t paid_at_ns, int64_t now)
{
    int64_t debt_ns =
        share_of(clamp64(paid_at_ns, now, now + FORGOTTEN_NS) - now, share_clamp(row->duty));
    return min64(debt_ns, 8 * clamp64(row->longest_ns, 1 * MS, FORGOTTEN_NS));
}

int64_t neighbours_inherit_debt(struct board *board, uint64_t gpu, uint64_t program, int64_t now)
{
    int64_t debt_ns = 0;
    for (int index = 0; index < board_rows_used(board); index++) {
        struct board_row *row = &board->file->rows[index];
        if (!is_about(row, gpu, now) || row->program != program || row->paid_at_ns <= now ||
            board_row_is_live(board, row, NULL))
            continue;
        debt_ns += debt_of(row, atomic_exchange(&row->paid_at_ns, 0), now);
        row->active_until_ns = row->hungry_until_ns = 0;
    }
    return debt_ns;
}

static bool lasts(const struct board *board, const struct board_row *row, int64_t until_ns,
                  int64_t now)
{
    return until_ns > now && (until_ns <= now + BELIEVED_NS || board_row_is_live(board, row, NULL));
}

static unsigned pools_shared(const struct scopes *scopes, const struct board_row *row)
{
    unsigned pools = 0;
    for (int scope = 0; scope < SCOPES; scope++)
        if (scopes->each[scope].key && board_row_has_scope(row, scopes->each[scope].key))
            pools |= 1U << scope;
    return pools;
}

/* What a row showed before we first saw it is history, unless it has only just appeared. */
static share_t follow(struct followed *followed, const struct board_row *row, bool first_reading,
                      int64_t now)
{
    int64_t total_ns = max64(row->unclaimed_ns, 0);
    if (followed->token != row->token) {
        followed->token = row->token;
        followed->unclaimed.total_ns = first_reading ? total_ns : 0;
        followed->unclaimed.at_ns = now;
    }
    rate_update(&followed->unclaimed, total_ns, now);
    return followed->unclaimed.value;
}

void neighbours_read(struct neighbours *neighbours, const struct board *board,
                     const struct board_row *own, const struct scopes *scopes, int64_t now)
{
    neighbours->has_rivals = neighbours->has_yielders = neighbours->has_reserver = false;
    neighbours->group_cap = SHARE_ALL;
    neighbours->count = 0;
    for (int index = 0; board && index < board_rows_used(board); index++) {
        const struct board_row *row = &board->file->rows[index];
        if (row == own || !is_about(row, own->gpu, now))
            continue;
        bool working = lasts(board, row, row->active_until_ns, now);
        bool hungry = lasts(board, row, row->hungry_until_ns, now) || row->paid_at_ns > now;
        struct peer peer = {
            .program = row->program,
            .usage = follow(&neighbours->followed[index], row, !own->written_ns, now),
            .claim = hungry ? share_clamp(row->most) : 0,
            .reserve = working ? share_clamp(row->reserve) : 0,
            .pools = pools_shared(scopes, row),
        };
        if (working || hungry || peer.usage > NEGLIGIBLE)
            neighbours->peers[neighbours->count++] = peer;

        neighbours->has_rivals |= working && row->throttled_until_ns > now;
        neighbours->has_yielders |= working && row->yields;
        if (row->reserve && peer.program != scopes->program && !neighbours->has_reserver)
            neighbours->has_reserver = board_row_is_live(board, row, NULL);
        if (working && (peer.pools & 1U << SCOPE_GROUP))
            neighbours->group_cap =
                (share_t)clamp64(row->caps[SCOPE_GROUP], SHARE_LEAST, neighbours->group_cap);
    }
}
