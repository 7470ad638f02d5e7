/* What one GPU did for this process: forecast first, then audit. The GPU's lock guards it all.
 *
 * Waiting for each kernel would drain the pipeline, and timing each would slow short ones. So a
 * launch is debited a forecast (forecast.h), and the launches of a stream are timed in segments
 * (lane.h). Events around a segment also count any time that the GPU idled, which it can only have
 * done while the host was still submitting. The audit (audit.c) therefore knows a range for the
 * truth, bills the forecast clamped to that range, and counts overlap once (timeline.h).
 *
 * Invariant: the debits handed out, plus the corrections, equal busy_ns plus the debits of the
 * segments still in the lanes. */
#ifndef SHIM_METER_METER_H
#define SHIM_METER_METER_H

#include "shim/meter/lane.h"
#include "shim/meter/ration.h"
#include "shim/meter/timeline.h"
#include "shim/pace/budget.h"

#define METER_LANES 128
#define METER_LONG_NS (16 * MS) /* a frame at 60 Hz */
#define METER_RECORDS 251

struct delay {
    int64_t due_ns, back_ns;
};

struct meter {
    int64_t busy_ns;
    int64_t longest_ns;
    int64_t billed_until_ns; /* the end of the latest segment that was audited */
    int64_t correction_ns;   /* billed less debited, until the owner takes it */
    int64_t until_ns;        /* when all work is forecast to end */
    int64_t retired_ns;      /* when the work of retired lanes ended */

    /* Long kernels that the audit has found, until the owner takes them. */
    int long_count;
    struct work long_ones[4];

    /* Signs of other programs: the latest work that ended late, and the latest probe. Each stands
     * until the owner clears it. */
    struct delay late, probe;

    /* The latest stretch for which a launch was kept waiting. */
    int64_t held_from_ns, held_until_ns;

    /* Rationing of events (plan.c). */
    struct ration samples, openings;
    uint32_t random;
    uint32_t until_sample;
    bool unwatched;           /* the latest launch went outside any segment */
    int64_t careful_until_ns; /* until then, none does */
    bool launches_block;      /* CUDA_LAUNCH_BLOCKING: a launch returns when its kernel ends */

    /* When the program's latest events are forecast to happen. */
    struct {
        CUevent event;
        int64_t due_ns;
    } records[METER_RECORDS];

    struct context *contexts;
    int lane_count;
    struct lane_key keys[METER_LANES]; /* apart from the lanes, so that a search is quick */
    struct lane lanes[METER_LANES];
    struct timeline timeline;
    struct forecasts forecasts;
};

/* meter.c: lanes and contexts. */

struct lane *meter_find_lane(struct meter *meter, struct lane_key key);

/* Takes over the lane that has been quiet for longest if all are in use. NULL on failure. */
struct lane *meter_make_lane(struct meter *meter, struct lane_key key);

struct context *meter_find_context(struct meter *meter, CUcontext handle);

/* Retires the context's lanes and frees it, destroying our events if they are still alive. */
void meter_drop_context(struct meter *meter, struct context *context, bool alive);

static inline struct outlook meter_outlook(const struct meter *meter, const struct lane *lane,
                                           const struct forecast *forecast, int64_t now)
{
    int64_t start_ns = max64(max64(now, lane->until_ns), min64(lane->after_ns, meter->until_ns));
    return (struct outlook){
        .start_ns = start_ns,
        .ahead_ns = max64(meter->until_ns - start_ns, 0),
        .mean_ns = forecast->mean_ns,
        .peak_ns = forecast->peak_ns,
    };
}

/* Enters an admitted launch in the lane's open segment, or bills it at once if not `watched`. */
static inline struct charge meter_enter(struct meter *meter, struct lane *lane,
                                        const struct work *work, const struct forecast *forecast,
                                        bool watched, int64_t now)
{
    struct outlook outlook = meter_outlook(meter, lane, forecast, now);
    struct charge charge = {forecast->mean_ns, forecast->peak_ns - forecast->mean_ns,
                            outlook_cost(&outlook), now};
    lane->launched_ns = now;
    lane->until_ns = outlook.start_ns + forecast->mean_ns;
    meter->until_ns = max64(meter->until_ns, lane->until_ns);
    lane->burst++;
    meter->unwatched = lane->unwatched = !watched;
    if (watched) {
        lane_add(lane, work, charge);
        lane->open.awaits |= forecast->awaits > 0;
        lane->open.untimed |= !forecast->samples;
        if (lane->after_ns)
            lane->open.after_ns = min64(lane->after_ns, outlook.start_ns);
    } else {
        meter->busy_ns += charge.debit_ns;
        lane->chained &= lane->open.launches > 0;
    }
    lane->after_ns = 0;
    return charge;
}

/* Undoes meter_enter() for a launch that failed. */
void meter_withdraw(struct meter *meter, struct lane *lane, struct charge charge, bool watched);

/* A stream that waits for another's event does not run beside it. `lane` may be NULL in the first.
 */
void meter_note_record(struct meter *meter, const struct lane *lane, CUevent event);
void meter_note_join(const struct meter *meter, struct lane *lane, CUevent event);

/* Lets a segment's debit stand, when it cannot be audited. */
void meter_write_off(struct meter *meter, struct segment segment);
void meter_write_off_open(struct meter *meter);
void meter_write_off_lane(struct meter *meter, struct lane *lane);

/* From when a running kernel is overdue that has been seen to wait for later launches; INT64_MAX
 * if none runs. */
int64_t meter_awaited_from(struct meter *meter);

bool meter_has_untimed_work(struct meter *meter);
bool meter_has_marks(const struct meter *meter);

/* The busy time up to `now`, taking work that is not yet audited at its forecast. */
int64_t meter_busy_at(struct meter *meter, int64_t now);

/* audit.c: bills each segment that has finished, without waiting for any. Returns the time since
 * which unaudited work may have been running. */
int64_t meter_audit(struct meter *meter, int64_t now);

/* plan.c: where to spend events. */

struct plan {
    bool watched;     /* it goes into a segment */
    bool close_first; /* a mark ends the open segment before it */
    bool open;        /* an opening mark precedes it */
    bool close;       /* a mark follows it */
    bool alone;       /* it is the only launch between its marks, so it trains its forecast */
};

struct plan meter_plan(struct meter *meter, struct lane *lane, const struct forecast *forecast,
                       share_t duty, bool binding, int64_t now);

/* How much more work the open segment is meant to take. */
int64_t meter_segment_room(const struct lane *lane, share_t duty);

/* Whether to follow a launch that was timed alone with a second mark, to measure an event's cost.
 */
bool meter_wants_calibration(struct lane *lane);

/* The program has waited for the GPU from `from_ns` until `now`. */
void meter_note_wait(struct meter *meter, share_t duty, int64_t from_ns, int64_t now);

#endif
