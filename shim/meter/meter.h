/* What one GPU did for this process: forecast first, then audit. The GPU's lock guards it all.
 *
 * Waiting for each kernel would drain the pipeline, and timing each would slow short ones. So a
 * launch is debited a forecast (forecast.h), and the launches of a stream are timed in segments
 * (stream.h). Events around a segment also count any time that the GPU idled, which it can only
 * have done while the host was still submitting. The audit (audit.c) therefore knows a range for
 * the truth, bills the forecast clamped to that range, and counts overlap once (timeline.h).
 *
 * Invariant: the debits handed out, plus the corrections and deferred_ns, equal busy_ns plus the
 * debits of the segments still in the streams. */
#pragma once

#include "shim/base/lock.h"
#include "shim/meter/program_events.h"
#include "shim/meter/rate_limit.h"
#include "shim/meter/stream.h"
#include "shim/meter/time_slices.h"
#include "shim/meter/timeline.h"
#include "shim/policy/budget.h"

#define METER_STREAMS 128
#define METER_LONG_NS (16 * MS) /* a frame at 60 Hz */
struct delay {
    int64_t due_ns, back_ns;
};

struct meter {
    struct lock *lock; /* the GPU's */
    int teardowns;     /* calls under way that may end its contexts; meanwhile we use none */
    uint64_t events_recorded;
    int64_t busy_ns;
    int64_t longest_ns;
    int64_t billed_until_ns; /* the end of the latest segment that was audited */
    int64_t correction_ns;   /* billed less debited, until the owner takes it */
    int64_t until_ns;        /* when all work is forecast to end */
    int64_t retired_ns;      /* when the work of retired streams ended */

    /* Long kernels that the audit has found, until the owner takes them. */
    int long_count;
    struct work long_ones[4];

    /* Signs of other programs: the latest work that ended late, and the latest probe. Each stands
     * until the owner clears it. */
    struct delay late, probe;
    struct time_slices time_slices;

    /* The latest stretch for which a launch was kept waiting. */
    int64_t held_from_ns, held_until_ns;
    int64_t holding_from_ns; /* of one that is waiting now, or 0 */
    int64_t deferred_ns;     /* billed, but yet to be debited */

    /* Limits on events (plan.c). */
    struct rate_limit samples, openings;
    uint32_t random;
    uint32_t until_sample;
    bool unwatched;           /* the latest launch went outside any segment */
    int64_t careful_until_ns; /* until then, none does */
    bool launches_block;      /* CUDA_LAUNCH_BLOCKING: a launch returns when its kernel ends */

    struct gate_words *spare_gate_words; /* of a context that has been dropped */
    struct context *contexts;
    int stream_count;
    struct stream_key keys[METER_STREAMS]; /* apart from the streams, so that a search is quick */
    struct stream streams[METER_STREAMS];
    struct timeline timeline;
    struct forecasts forecasts;
    struct gate_account accounts[METER_STREAMS]; /* which outlast the streams */
    struct program_events program_events;
};

/* meter.c: streams and contexts. */

struct stream *meter_find_stream(struct meter *meter, struct stream_key key);

/* Takes over the stream that has been quiet for longest if all are in use. NULL on failure. */
struct stream *meter_make_stream(struct meter *meter, struct stream_key key);

struct context *meter_find_context(struct meter *meter, CUcontext handle);

/* Retires the context's streams and frees it, destroying our events if they are still alive. */
void meter_drop_context(struct meter *meter, struct context *context, bool alive);

static inline struct outlook meter_outlook(const struct meter *meter, const struct stream *stream,
                                           const struct forecast *forecast, int64_t now)
{
    int64_t start_ns =
        max64(max64(now, stream->until_ns), min64(stream->after_ns, meter->until_ns));
    return (struct outlook){
        .start_ns = start_ns,
        .ahead_ns = max64(meter->until_ns - start_ns, 0),
        .mean_ns = forecast->mean_ns,
        .peak_ns = forecast->peak_ns,
    };
}

/* Enters an admitted launch in the stream's open segment, or bills it at once if not `watched`. */
static inline struct charge meter_enter(struct meter *meter, struct stream *stream,
                                        const struct work *work, const struct forecast *forecast,
                                        bool watched, int64_t now)
{
    struct outlook outlook = meter_outlook(meter, stream, forecast, now);
    struct charge charge = {forecast->mean_ns, forecast->peak_ns - forecast->mean_ns,
                            outlook_cost(&outlook), now};
    stream->launched_ns = now;
    stream->until_ns = outlook.start_ns + forecast->mean_ns;
    meter->until_ns = max64(meter->until_ns, stream->until_ns);
    stream->burst++;
    stream->uses++;
    stream->ungated_launches++;
    stream->ungated_ns += forecast->mean_ns;
    meter->unwatched = stream->unwatched = !watched;
    if (watched) {
        stream_add(stream, work, charge);
        stream->open.awaits |= forecast->awaits;
        stream->open.holds_host |= forecast->holds_host;
        stream->open.untimed |= !forecast->samples;
        stream->open.unknown |= forecast_is_unknown(forecast);
        if (stream->after_ns)
            stream->open.after_ns = min64(stream->after_ns, outlook.start_ns);
    } else {
        meter->busy_ns += charge.debit_ns;
        stream->chained &= stream->open.launches > 0;
        stream->passages |= PASSAGE_LAUNCHES;
    }
    stream->after_ns = 0;
    return charge;
}

/* Undoes meter_enter() for a launch that failed. */
void meter_withdraw(struct meter *meter, struct stream *stream, struct charge charge, bool watched);

/* Lets a segment's debit stand, when it cannot be audited. */
void meter_write_off(struct meter *meter, struct segment segment);
void meter_write_off_open(struct meter *meter);
void meter_write_off_stream(struct meter *meter, struct stream *stream, bool events_alive);

/* From when a running kernel is overdue that has been seen to wait for later launches; INT64_MAX
 * if none runs. */
int64_t meter_awaited_from(const struct meter *meter);

bool meter_has_untimed_work(const struct meter *meter);
bool meter_has_events(const struct meter *meter);
bool meter_is_idle(const struct meter *meter);
bool meter_used_other_stream(const struct meter *meter, const struct stream *except,
                             int64_t since_ns);

/* Since when unaudited work may have been running; `now` if none has. */
int64_t meter_unbilled_since(const struct meter *meter, int64_t now);
int64_t meter_unaudited_debits(const struct meter *meter);

/* Advances the clock of delay in program_events.h. */
void meter_count_delay(struct meter *meter, int64_t now);

/* The same for a launch that we have kept since `from_ns`. */
void meter_hide_from_events(struct meter *meter, int64_t from_ns, int64_t now);

/* A kernel that has run only because we held the host is paid for little by little, so that the
 * program does not stall a second time. That is done for about one wait at a time. */
static inline bool meter_may_defer(const struct meter *meter, int64_t held_ns)
{
    return meter->deferred_ns + held_ns <= RUNAHEAD_GATED_PATIENCE_NS * 3 / 2;
}

/* The busy time up to `now`, taking work that is not yet audited at its forecast. */
int64_t meter_busy_at(const struct meter *meter, int64_t now);

/* audit.c: bills each segment that has finished, without waiting for any. */
void meter_audit(struct meter *meter, int64_t now);

/* plan.c: where to spend events. */

struct plan {
    bool watched;     /* it goes into a segment */
    bool close_first; /* an event ends the open segment before it */
    bool open;        /* an opening event precedes it */
    bool close;       /* an event follows it */
    bool alone;       /* it is the only launch between its events, so it trains its forecast */
};

struct plan meter_plan(struct meter *meter, struct stream *stream, const struct forecast *forecast,
                       share_t duty, bool binding, int64_t now);

/* How much more work the open segment is meant to take. */
int64_t meter_segment_room(const struct stream *stream, share_t duty);

/* Whether to follow a launch that was timed alone with a second event, to measure an event's cost.
 */
bool meter_wants_calibration(struct stream *stream);

/* The program has waited for the GPU from `from_ns` until `now`. */
void meter_note_wait(struct meter *meter, share_t duty, int64_t from_ns, int64_t now);

/* Of the other streams' kernels that may be waiting for the host, by how much the worst is overdue.
 * Negative if there is none. A short one is in doubt until its stream has moved after `since_ns`.
 */
int64_t meter_longest_in_doubt(const struct meter *meter, const struct stream *except,
                               int64_t since_ns, int64_t now);
