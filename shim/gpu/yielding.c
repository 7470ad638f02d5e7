#include "shim/gpu/yielding.h"

#include "shim/base/log.h"
#include "shim/gpu/other_gpus.h"

/* A prompt probe is back sooner than the shortest sleep. */
#define SPIN_NS (25 * US)

/* One that we expect to take just a switch opens a gap, of which a sleep would waste too much. */
#define SPIN_FOR_GAP_NS (200 * US)

#define PATIENCE_NS (100 * MS)
#define PATIENCE_PER_LAUNCH_NS (50 * MS)
#define MOST_PATIENCE_NS (10 * SECOND)
#define PILE_LAUNCHES 32

bool yielding_observe(struct yielding *yielding, const struct meter *meter, int ordinal)
{
    struct yield *governor = &yielding->governor;
    bool was_away = governor->other.away;
    if (meter->late.back_ns && !yield_is_alert(governor, meter->late.back_ns))
        log_line(LOG_DEBUG, "GPU %d: work ended %d us late", ordinal,
                 (int)((meter->late.back_ns - meter->late.due_ns) / US));
    if (meter->late.back_ns)
        yield_note_lateness(governor, meter->late.due_ns, meter->late.back_ns);
    if (meter->probe.back_ns)
        yield_note_probe(governor, meter->probe.due_ns, meter->probe.back_ns);
    if (was_away && !governor->other.away)
        log_line(LOG_DEBUG, "GPU %d: yielded for %d us; the period is %d us", ordinal,
                 (int)((governor->cleared_ns - governor->other.arrived_ns) / US),
                 (int)(governor->other.frame_period.period_ns / US));
    return governor->other.away || governor->cleared_ns - governor->other.seen_ns < 100 * MS;
}

/* Work that is long overdue may be waiting for this very launch. But a pile that we let through and
 * that has advanced since is only slow, and to give up on it again would keep it piled up. */
static bool runs_out_of_patience(struct yielding *yielding, const struct stream *stream,
                                 int64_t until_ns, int64_t now)
{
    int64_t patience_ns = PATIENCE_NS;
    if (yielding->has_piled_up)
        patience_ns =
            clamp64(stream->launches * PATIENCE_PER_LAUNCH_NS, PATIENCE_NS, MOST_PATIENCE_NS);
    if (!yielding->draining_since_ns)
        yielding->draining_since_ns = now;
    return now - max64(yielding->draining_since_ns, until_ns) > patience_ns;
}

/* Such as behind a kernel that runs for as long as the program does. */
static bool is_parked(const struct stream *stream, int64_t now)
{
    const struct event *oldest = stream_event(stream, 0);
    return now - max64(oldest->recorded_ns, oldest->due_ns) > PATIENCE_NS;
}

static bool has_work_in_flight(const struct meter *meter, const struct stream *own, int64_t now)
{
    for (int i = 0; i < meter->stream_count; i++) {
        const struct stream *stream = &meter->streams[i];
        if (stream->count && (stream == own || !is_parked(stream, now)))
            return true;
    }
    return own->open.launches;
}

struct yield_step yielding_next(struct yielding *yielding, const struct meter *meter,
                                const struct stream *stream, const struct outlook *outlook,
                                bool is_piece, const int64_t *turn_from_ns, int64_t now)
{
    struct yield_view view = {
        .now = now,
        .until_ns = meter->until_ns,
        .end_ns = outlook->start_ns + outlook->mean_ns,
        .in_flight = has_work_in_flight(meter, stream, now),
        .is_piece = is_piece,
        .is_needed = other_gpus_are_driven(),
    };
    if (yielding->billed_ns != meter->billed_until_ns || !meter_has_events(meter)) {
        yielding->billed_ns = meter->billed_until_ns;
        yielding->draining_since_ns = 0;
        yielding->has_piled_up =
            (yielding->has_piled_up || yielding->gave_up) && stream->launches > PILE_LAUNCHES;
        yielding->gave_up = false;
    }
    if (yielding->gave_up || now < stream->context->retry_ns)
        return (struct yield_step){YIELD_GO, 0};
    if (turn_from_ns)
        yield_note_company(&yielding->governor, *turn_from_ns, now);

    struct yield_step step = yield_next(&yielding->governor, &view);
    bool opens_gap = yielding->governor.other.away && yielding->governor.other.is_assumed;
    if (step.action != YIELD_DRAIN)
        yielding->draining_since_ns = 0;
    else if (runs_out_of_patience(yielding, stream, meter->until_ns, now))
        yielding->gave_up = true;
    else if (now - yielding->probed_ns < (opens_gap ? SPIN_FOR_GAP_NS : SPIN_NS))
        step.ns = 0;
    return step;
}
