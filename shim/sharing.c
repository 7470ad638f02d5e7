#include "shim/sharing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "shim/board/keys.h"
#include "shim/driver/driver.h"
#include "shim/gpu.h"
#include "shim/own.h"
#include "shim/process.h"
#include "shim/summary.h"

/* A process counts as having work for this long after it last had any. */
#define LINGER_NS (50 * MS)

/* It claims its part of a shared cap for this long after it last had to wait. */
#define HUNGER_NS (15 * MS)

/* A program that blocks on a kernel of unknown length counts as having work for this long. */
#define UNKNOWN_WAIT_NS (1 * SECOND)

/* The command asks to watch for seconds at a time, so anything longer is garbage. */
#define LONGEST_WATCH_NS (60 * SECOND)

#define MOSTLY (SHARE_ALL / 10 * 8)
#define SHOWN_YIELDING_NS (300 * MS)
#define POOL_OF_RESERVATIONS (1U << SCOPES)

struct board *sharing_board(struct sharing *sharing)
{
    struct board *board = sharing->row ? own_board() : NULL;
    if (board && sharing->row->token != sharing->token) {
        own_lose_board();
        board = NULL;
    }
    if (!board)
        sharing->row = NULL;
    return board;
}

static void introduce(struct gpu *gpu, struct board_row *row, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    row->gpu = sharing->gpu_key;
    for (int scope = 0; scope < SCOPES; scope++) {
        row->scopes[scope] = sharing->scopes.each[scope].key;
        row->caps[scope] = sharing->scopes.each[scope].setting;
    }
    row->program = sharing->scopes.program;
    row->reserve = process_settings.reserve;
    row->multiprocessors = gpu->multiprocessors;
    row->yields = gpu->yielding.on;
    row->ordinal = gpu->ordinal;
    row->duty = SHARE_ALL;
    memcpy(row->uuid, sharing->uuid, sizeof(row->uuid));
    memcpy(row->group, process_settings.group, sizeof(row->group));
    (void)snprintf(row->name, sizeof(row->name), "%s", program_invocation_short_name);
    sharing->row = row;
    row->token = sharing->token = (row->scopes[SCOPE_PROCESS] + (uint64_t)now) | 1;
}

static bool identify_gpu(struct gpu *gpu)
{
    CUuuid uuid;
    CUresult result = driver.cuDeviceGetUuid_v2(&uuid, gpu->ordinal);
    if (result != CUDA_SUCCESS) {
        log_warn_once("cannot identify GPU %d (CUDA error %d); capping this process on its own",
                      gpu->ordinal, (int)result);
        return false;
    }
    memcpy(gpu->sharing.uuid, uuid.bytes, sizeof(uuid.bytes));
    gpu->sharing.gpu_key = keys_gpu(gpu->sharing.uuid);
    return true;
}

void sharing_join(struct gpu *gpu, int64_t now)
{
    struct scopes *scopes = &gpu->sharing.scopes;
    scopes_init(scopes, gpu->ordinal);
    struct board *board = identify_gpu(gpu) ? own_board() : NULL;
    if (!board)
        return;

    /* Orders to a group lapse with its last member. */
    uint64_t group = scopes->each[SCOPE_GROUP].key;
    if (group && !board_scope_is_live(board, group))
        controls_forget(board, group);

    /* Or a script could escape its cap by running each long kernel in a process of its own. */
    budget_debit(&gpu->budget,
                 neighbours_inherit_debt(board, gpu->sharing.gpu_key, scopes->program, now));
    struct board_row *row = board_claim_row(board, now);
    if (row)
        introduce(gpu, row, now);
    else
        log_warn_once("the board has no room (it holds %d pairs of process and GPU) or cannot be "
                      "locked; capping this process on its own",
                      BOARD_ROWS);
}

/* The lowest of the process's limits. */
struct limit {
    share_t duty;
    enum cap_source source;
};

static void apply(struct limit *limit, share_t duty, enum cap_source source)
{
    if (duty < SHARE_ALL && duty < limit->duty)
        *limit = (struct limit){duty, source};
}

static struct limit find_limit(struct gpu *gpu)
{
    struct sharing *sharing = &gpu->sharing;
    struct neighbours *neighbours = &sharing->neighbours;
    const struct scopes *scopes = &sharing->scopes;
    struct limit limit = {SHARE_ALL, SOURCE_NONE};
    for (int index = 0; index < SCOPES; index++) {
        const struct scope *scope = &scopes->each[index];
        share_t cap = scope->cap;
        if (index == SCOPE_GROUP && !scope->control.duty)
            cap = (share_t)min64(cap, neighbours->group_cap);
        if (index != SCOPE_PROCESS && cap < SHARE_ALL)
            cap = fairshare_level(neighbours->peers, neighbours->count, 1U << index, cap);
        apply(&limit, cap, scope->source);
    }
    for (int i = 0; i < THERMOSTAT_GOVERNORS; i++)
        if (gpu->thermostat.duty[i])
            apply(&limit, gpu->thermostat.duty[i], SOURCE_TEMPERATURE + i);

    struct reservations reservations =
        fairshare_reservations(neighbours->peers, neighbours->count, POOL_OF_RESERVATIONS,
                               scopes->program, process_settings.reserve);
    apply(&limit, reservations.left, SOURCE_RESERVE);
    sharing->held_back = reservations.left < SHARE_ALL && !reservations.ours;
    if (reservations.scaled && reservations.ours)
        log_warn_once("the reservations on a GPU add up to more than 100%%; each is scaled down in "
                      "proportion");
    return limit;
}

/* A launch that passes through is not traced to its GPU, so a cap on one means metering all. */
static bool caps_a_numbered_device(void)
{
    for (int device = 0; device < MAX_DEVICES; device++)
        if (process_settings.device_duty[device] < SHARE_ALL)
            return true;
    return false;
}

static bool is_watched(const struct board *board, int64_t now)
{
    int64_t until_ns = board ? board->file->watched_until_ns : 0;
    return until_ns > now && until_ns < now + LONGEST_WATCH_NS;
}

/* A process that nothing limits or watches passes its launches straight through. */
static void engage_if_needed(struct gpu *gpu, const struct board *board, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    bool needed = gpu->budget.duty < SHARE_ALL || sharing->halted || process_settings.reserve ||
                  gpu->yielding.on || process_settings.slice || process_settings.sms ||
                  process_wants_figures || thermostat_is_wanted() || log_enabled(LOG_SUMMARY) ||
                  is_watched(board, now) || sharing->neighbours.has_reserver ||
                  caps_a_numbered_device();
    if (needed == (sharing->engaged_ns != 0))
        return;
    sharing->engaged_ns = needed ? now : 0;
    process_engage(needed);
    if (!needed)
        meter_write_off_open(&gpu->meter);
}

static void publish_advice(struct gpu *gpu, struct board_row *row)
{
    const struct reported *refused = gpu->report.last_refused;
    bool could_slice = !process_settings.slice && gpu->meter.longest_ns > SUMMARY_SMOOTH_KERNEL_NS;
    const void *subject = could_slice ? (const void *)gpu : refused;
    if (subject == gpu->sharing.advised)
        return;
    gpu->sharing.advised = subject;
    (void)snprintf(row->advice, sizeof(row->advice), "%s",
                   refused
                       ? report_explain(refused).text
                       : "has kernels too long to pace smoothly; --slice cuts them into pieces");
}

static void publish(struct gpu *gpu, int64_t busy_ns, int64_t now)
{
    const struct sharing *sharing = &gpu->sharing;
    struct board_row *row = sharing->row;
    row->active_until_ns = sharing->active_until_ns;
    row->paid_at_ns = sharing->halted ? 0 : budget_paid_at(&gpu->budget, now);
    row->written_ns = now;
    row->hungry_until_ns = sharing->hungry_until_ns;
    row->unclaimed_ns = sharing->unclaimed_ns;
    row->most = sharing->scopes.each[SCOPE_PROCESS].cap;
    row->duty = sharing->cap;
    publish_advice(gpu, row);
    row->source = sharing->source;
    row->measured = sharing->engaged_ns && gpu->meter.billed_until_ns > sharing->engaged_ns;
    row->launches = gpu->launches;
    row->slept_ns = gpu->slept_ns;
    row->longest_ns = gpu->meter.longest_ns;
    row->busy_ns = busy_ns;
    row->busy_until_ns = gpu->meter.until_ns;
    row->yielding_until_ns = gpu->yielding.governor.away
                                 ? sharing->active_until_ns
                                 : gpu->yielding.governor.seen_ns + SHOWN_YIELDING_NS;
    row->throttled_until_ns = gpu->breather.binding_until_ns;
}

/* Work that was run on banked credit is reported, for the peers to make room. Work that was run
 * into debt is not: we claim a part until the debt is paid. */
static void count_unclaimed(struct gpu *gpu, int64_t admitted_ns, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    int64_t debt_ns = max64(-budget_credit(&gpu->budget, now), 0);
    if (!sharing->claimed)
        sharing->unclaimed_ns += max64(admitted_ns - sharing->admitted_ns - debt_ns, 0);
    sharing->admitted_ns = admitted_ns;
    sharing->claimed = now < sharing->hungry_until_ns || debt_ns > 0;
}

/* Time slicing can hold a job just under its cap, so that it is never in debt and stops taking
 * turns. If it does little but wait for the GPU, turns still serve it best. */
static void notice_crowding(struct gpu *gpu, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    rate_update(&sharing->blocked, gpu->blocked_ns + gpu->slept_ns, now);
    if (sharing->neighbours.has_rivals && gpu->budget.duty < SHARE_ALL &&
        sharing->blocked.value > MOSTLY && sharing->busy.value > gpu->budget.duty / 2)
        breather_note_debt(&gpu->breather, now);
}

void sharing_visit(struct gpu *gpu, bool launching, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    struct board *board = sharing_board(sharing);
    scopes_refresh(&sharing->scopes, board);
    neighbours_read(&sharing->neighbours, board, sharing->row, &sharing->scopes, now);
    struct limit limit = find_limit(gpu);
    sharing->halted = sharing->scopes.paused || !limit.duty;
    sharing->cap = limit.duty;
    sharing->source = limit.source;
    int64_t queued_ns = max64(gpu->meter.until_ns - now, 0);
    if (limit.duty)
        budget_set_duty(&gpu->budget, limit.duty, queued_ns, now);
    budget_set_turn_taking(&gpu->budget, sharing->neighbours.has_rivals && !sharing->held_back,
                           now);
    gpu->meter.forecasts.contended =
        gpu->yielding.on || sharing->neighbours.has_rivals || sharing->held_back;
    engage_if_needed(gpu, board, now);

    int64_t busy_ns = meter_busy_at(&gpu->meter, now);
    rate_update(&sharing->busy, busy_ns, now);
    notice_crowding(gpu, now);
    count_unclaimed(gpu, busy_ns + queued_ns, now);
    if (launching)
        sharing->active_until_ns = now + queued_ns + (sharing->scopes.paused ? 0 : LINGER_NS);
    sharing->published_until_ns = now + queued_ns;
    sharing->visit_due_ns = launching ? now + SHARING_VISIT_NS : now;
    if (launching)
        thermostat_keep_running(gpu);
    if (board)
        publish(gpu, busy_ns + queued_ns, now);
}

void sharing_note_hunger(struct gpu *gpu, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    sharing->hungry_until_ns = now + HUNGER_NS;
    /* A process that is killed in its sleep leaves behind only the debt that it has published. */
    if (sharing->neighbours.count && gpu->meter.until_ns > sharing->published_until_ns)
        sharing_visit(gpu, true, now);
}

void sharing_note_unknown_wait(struct gpu *gpu, int64_t now)
{
    struct sharing *sharing = &gpu->sharing;
    if (sharing_board(sharing))
        sharing->row->active_until_ns = max64(sharing->active_until_ns, now + UNKNOWN_WAIT_NS);
    sharing->visit_due_ns = now;
}
