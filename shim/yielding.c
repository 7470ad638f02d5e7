#include "shim/yielding.h"

#include "shim/log.h"
#include "shim/marks.h"
#include "shim/os.h"

/* A prompt probe is back sooner than the shortest sleep. */
#define SPIN_NS (25 * US)

#define PATIENCE_NS (100 * MS)

void yielding_observe(struct gpu *gpu)
{
    struct yield *governor = &gpu->yielding.governor;
    struct meter *meter = &gpu->meter;
    bool was_away = governor->away;
    if (meter->late.back_ns && !yield_is_alert(governor, meter->late.back_ns))
        log_line(LOG_DEBUG, "GPU %d: work ended %d us late", gpu->ordinal,
                 (int)((meter->late.back_ns - meter->late.due_ns) / US));
    if (meter->late.back_ns)
        yield_note_lateness(governor, meter->late.due_ns, meter->late.back_ns);
    if (meter->probe.back_ns)
        yield_note_probe(governor, meter->probe.due_ns, meter->probe.back_ns);
    meter->late = meter->probe = (struct delay){0};
    meter->forecasts.occupied =
        governor->away || governor->cleared_ns - governor->seen_ns < 100 * MS;
    if (was_away && !governor->away)
        log_line(LOG_DEBUG, "GPU %d: yielded for %d us; the period is %d us", gpu->ordinal,
                 (int)((governor->cleared_ns - governor->arrived_ns) / US),
                 (int)(governor->rhythm.period_ns / US));
}

/* Work that is long overdue may be waiting for this very launch. */
static bool runs_out_of_patience(struct gpu *gpu, int64_t now)
{
    struct yielding *yielding = &gpu->yielding;
    if (!yielding->draining_since_ns)
        yielding->draining_since_ns = now;
    return now - max64(yielding->draining_since_ns, gpu->meter.until_ns) > PATIENCE_NS;
}

/* Such as behind a kernel that runs for as long as the program does. */
static bool is_parked(struct lane *lane, int64_t now)
{
    const struct mark *oldest = lane_mark(lane, 0);
    return now - max64(oldest->recorded_ns, oldest->due_ns) > PATIENCE_NS;
}

static bool has_work_in_flight(struct meter *meter, const struct lane *own, int64_t now)
{
    for (struct lane *lane = meter->lanes; lane < meter->lanes + meter->lane_count; lane++)
        if (lane->count && (lane == own || !is_parked(lane, now)))
            return true;
    return own->open.launches;
}

struct yield_step yielding_next(struct gpu *gpu, struct lane *lane, const struct outlook *outlook,
                                int64_t now)
{
    struct yielding *yielding = &gpu->yielding;
    struct yield_view view = {
        .now = now,
        .until_ns = gpu->meter.until_ns,
        .end_ns = outlook->start_ns + outlook->mean_ns,
        .in_flight = has_work_in_flight(&gpu->meter, lane, now),
    };
    if (yielding->billed_ns != gpu->meter.billed_until_ns || !meter_has_marks(&gpu->meter)) {
        yielding->billed_ns = gpu->meter.billed_until_ns;
        yielding->draining_since_ns = 0;
        yielding->gave_up = false;
    }
    if (yielding->gave_up || now < lane->context->retry_ns)
        return (struct yield_step){YIELD_GO, 0};
    if (gpu->sharing.neighbours.has_yielders)
        yield_note_company(&yielding->governor, gpu->sharing.turn_from_ns, now);

    struct yield_step step = yield_next(&yielding->governor, &view);
    if (step.action != YIELD_DRAIN)
        yielding->draining_since_ns = 0;
    else if (runs_out_of_patience(gpu, now))
        yielding->gave_up = true;
    else if (now - yielding->probed_ns < SPIN_NS)
        step.ns = 0;
    return step;
}

/* A mark behind the program's own copy or wait says nothing; the next one will. */
void yielding_probe(struct gpu *gpu, struct lane *lane)
{
    bool recorded = marks_record(gpu, lane, lane->loaded ? MARK_PLAIN : MARK_PROBES);
    int64_t now = gpu->yielding.probed_ns = os_now();
    if (!recorded)
        yield_note_probe(&gpu->yielding.governor, now, now);
}
