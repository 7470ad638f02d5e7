#include "shim/admission.h"

#include "shim/collectives.h"
#include "shim/interrupt.h"
#include "shim/marks.h"
#include "shim/os.h"
#include "shim/process.h"
#include "shim/slice/claim.h"
#include "shim/turns.h"
#include "shim/watch.h"

/* Sleeps are cut up so that a refund from the audit, or a new cap, can end them early. */
#define SLICE_WHILE_BUSY_NS (4 * MS)
#define SLICE_WHILE_IDLE_NS (20 * MS)

#define SHORT_QUEUE_NS (6 * MS)
#define AGILE_QUEUE_NS (16 * MS)
#define OVERSLEEP_NS (200 * US)

/* The GPU takes about 150 us to turn to us and as long to turn back, at the reserver's expense. */
#define SWITCHES_NS (300 * US)

/* NVML counts the switches between a group's members as busy time. Events already see some. */
#define SHARED_SWITCH_NS (70 * US)

enum reason {
    FOR_ORDER,
    FOR_DEBT,
    FOR_BREATHER,
    FOR_TURN,
    FOR_BACKLOG,
    FOR_OTHERS,
    FOR_PROBE,
    FOR_NEWS
};

struct wait {
    enum reason reason;
    int64_t ns; /* 0 admits the launch; the last two reasons take no sleep */
};

/* How one launch has been kept waiting so far. */
struct waited {
    int64_t from_ns; /* 0 until it first sleeps */
    int64_t for_backlog_ns;
    bool for_debt;
};

static bool is_collective(const struct work *work)
{
    return collectives_include(work->code);
}

/* A reserver's claim must be met at once. Others can wait a frame, and a longer queue lets the
 * host work while the GPU does. */
static int64_t most_queued(const struct gpu *gpu)
{
    if (gpu->sharing.neighbours.has_reserver)
        return SHORT_QUEUE_NS;
    return gpu_is_agile(gpu) ? AGILE_QUEUE_NS : INT64_MAX;
}

static int64_t backlog_wait(const struct admitted *at, const struct work *work,
                            const struct waited *waited)
{
    struct lane *lane = at->lane;
    if (!lane->count)
        return 0;
    if (lane->stalled || at->gpu->yielding.gave_up)
        return runahead_wait_when_stalled(lane->until_ns - at->now, most_queued(at->gpu));
    struct backlog backlog = lane_backlog(lane, work, forecast_is_unknown(&at->forecast), at->now);
    int64_t wait_ns = runahead_wait(&backlog, gpu_metering_duty(at->gpu), most_queued(at->gpu));
    int64_t no_progress_ns = min64(waited->for_backlog_ns, at->now - lane->done.host_ns);
    lane->stalled = wait_ns && no_progress_ns >= runahead_patience(&backlog);
    return lane->stalled ? 0 : wait_ns;
}

static struct wait yield_wait(const struct admitted *at, const struct outlook *outlook)
{
    struct gpu *gpu = at->gpu;
    struct yield_step step = yielding_next(gpu, at->lane, outlook, at->now);
    if (step.action == YIELD_GO)
        return (struct wait){0};
    if (yield_turn_is_spent(&gpu->yielding.governor, step, at->now)) {
        turns_end(gpu, at->now);
        int64_t ns = turns_wait(gpu, at->forecast.mean_ns, at->now);
        if (ns) {
            yield_note_handover(&gpu->yielding.governor);
            return (struct wait){FOR_TURN, ns};
        }
    }
    turns_extend(gpu, at->now + step.ns + OVERSLEEP_NS, at->now);
    if (step.action == YIELD_PROBE)
        return (struct wait){FOR_PROBE, 1};
    return step.ns ? (struct wait){FOR_OTHERS, step.ns} : (struct wait){FOR_NEWS, 1};
}

static struct wait first_wait(const struct admitted *at, const struct work *work,
                              const struct waited *waited)
{
    struct gpu *gpu = at->gpu;
    int64_t now = at->now;
    if (gpu->sharing.halted)
        return (struct wait){FOR_ORDER, SECOND};

    struct outlook outlook = meter_outlook(&gpu->meter, at->lane, &at->forecast, now);
    int64_t ns =
        budget_wait(&gpu->budget, now, &outlook, waited->for_debt ? now - waited->from_ns : 0);
    if (ns)
        return (struct wait){FOR_DEBT, ns};
    ns = breather_wait(&gpu->breather, &gpu->budget, &outlook, gpu->meter.until_ns, now);
    if (ns)
        return (struct wait){FOR_BREATHER, ns};
    ns = backlog_wait(at, work, waited);
    if (ns)
        return (struct wait){FOR_BACKLOG, ns};
    ns = turns_wait(gpu, at->forecast.mean_ns, now);
    return ns || !gpu->yielding.on ? (struct wait){FOR_TURN, ns} : yield_wait(at, &outlook);
}

static struct wait wait_needed(const struct admitted *at, const struct work *work,
                               const struct waited *waited)
{
    struct wait wait = at->forecast.exempt ? (struct wait){0} : first_wait(at, work, waited);
    if (!wait.ns || interrupt_grace_lasts(at->now))
        return (struct wait){0};

    /* A kernel that waits for this launch would keep the GPU busy for as long as we slept. The
     * suspicion may be wrong, so launches still go no faster than they would run. */
    int64_t awaited_ns = meter_awaited_from(&at->gpu->meter);
    if (awaited_ns == INT64_MAX)
        return wait;
    int64_t calm_ns = awaited_ns + OVERSLEEP_NS - at->now;
    if (calm_ns > 0)
        return (struct wait){wait.reason, min64(wait.ns, calm_ns)};
    return (struct wait){FOR_BACKLOG,
                         runahead_wait_when_stalled(at->lane->until_ns - at->now, SHORT_QUEUE_NS)};
}

/* Returns how long the sleep may last. */
static int64_t prepare_to_sleep(const struct admitted *at, CUcontext context, struct wait wait)
{
    struct gpu *gpu = at->gpu;
    at->lane->launcher = process_thread_id(); /* whoever launched last may not come back */
    if (wait.reason == FOR_DEBT) {
        breather_note_debt(&gpu->breather, at->now);
        budget_spend_kept(&gpu->budget);
    }
    if (wait.reason != FOR_ORDER && wait.reason <= FOR_TURN)
        sharing_note_hunger(gpu, at->now);
    if (wait.reason < FOR_TURN)
        turns_end(gpu, at->now);
    marks_close_own(gpu, context);
    return min64(wait.ns, meter_has_marks(&gpu->meter) ? SLICE_WHILE_BUSY_NS : SLICE_WHILE_IDLE_NS);
}

/* Releases the lock. */
static void sleep_a_while(const struct admitted *at, CUcontext context, struct wait wait,
                          struct waited *waited)
{
    struct gpu *gpu = at->gpu;
    int64_t until_ns = at->now + prepare_to_sleep(at, context, wait);
    gpu_unlock(gpu);
    claim_renew();

    int64_t from = os_now();
    if (!waited->from_ns)
        waited->from_ns = from;
    interrupt_hold_lasts(HOLD_FOR_ADMISSION, max64(wait.ns, from - waited->from_ns));
    interrupt_sleep(max64(until_ns - from, 0));
    int64_t now = os_now();
    waited->for_debt |= wait.reason == FOR_DEBT;
    waited->for_backlog_ns += wait.reason == FOR_BACKLOG ? now - from : 0;

    gpu_lock(gpu);
    gpu->sleeps++;
    gpu->slept_ns += now - from;
    gpu->audit_due_ns = now;
    if (wait.reason == FOR_TURN)
        budget_keep(&gpu->budget, now - from, at->forecast.mean_ns, now);
    gpu_unlock(gpu);
}

static void note_admission(const struct admitted *at, const struct waited *waited)
{
    struct gpu *gpu = at->gpu;
    if (gpu->yielding.on)
        yield_note_launch(&gpu->yielding.governor, at->forecast.mean_ns, at->now);
    if (!waited->from_ns)
        return;
    gpu->meter.held_from_ns = waited->from_ns;
    gpu->meter.held_until_ns = at->now;
    if (waited->for_debt && gpu->sharing.held_back)
        budget_debit(&gpu->budget, SWITCHES_NS);
    else if (waited->for_debt && gpu->sharing.neighbours.has_rivals &&
             (gpu->sharing.source == SOURCE_GROUP || gpu->sharing.source == SOURCE_TREE))
        budget_debit(&gpu->budget, SHARED_SWITCH_NS);
}

static bool wait_until_admitted(struct lane_key key, const struct work *work, struct admitted *at,
                                struct waited *waited)
{
    for (;;) {
        struct gpu *gpu = at->gpu = gpu_lock_lane(key, &at->lane);
        if (!gpu)
            return false;
        if (!marks_order_launch(gpu, at->lane, key)) {
            gpu_unlock(gpu);
            continue;
        }
        int64_t now = at->now = os_now();
        bool audited = now >= gpu->audit_due_ns;
        if (audited)
            gpu_audit(gpu, now);
        uint64_t passed = watch_take_launches();
        gpu->launches += passed;
        if (now >= gpu->sharing.visit_due_ns)
            sharing_visit(gpu, true, now);
        if (!process_is_metering()) {
            gpu->launches++;
            watch_postpone(passed);
            gpu_unlock(gpu);
            return false;
        }

        struct forecast *forecast = forecast_for(&gpu->meter.forecasts, work, is_collective);
        at->forecast = *forecast;
        struct wait wait = wait_needed(at, work, waited);
        if (!wait.ns) {
            forecast->awaits -= forecast->awaits > 0;
            note_admission(at, waited);
            return true;
        }
        /* Nothing is done on old news. */
        if (audited && wait.reason < FOR_PROBE) {
            sleep_a_while(at, key.context, wait, waited);
            continue;
        }
        if (audited && wait.reason == FOR_PROBE)
            yielding_probe(gpu, at->lane);
        gpu->audit_due_ns = now;
        gpu_unlock(gpu);
    }
}

bool admission_wait(struct lane_key key, const struct work *work, struct admitted *admitted)
{
    struct waited waited = {0};
    bool metered = wait_until_admitted(key, work, admitted, &waited);
    interrupt_end_hold(HOLD_FOR_ADMISSION);
    return metered;
}
