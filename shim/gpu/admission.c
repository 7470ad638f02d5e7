#include "shim/gpu/admission.h"

#include "shim/policy/gate_spacing.h"

/* What signals can take before it is paid for, in all. */
#define MOST_ADVANCE_NS (40 * MS)
#define LEAST_ADVANCE_NS (10 * US)

#define MOST_PEERS_COUNTED 7

/* On one stream, for a host that is let go although no kernel waits for it. */
#define MOST_GATES (3 * GATE_SPACING_DENSE)

/* A stream counts as in use for this long after its last work. */
#define STREAM_IN_USE_NS (200 * MS)

/* For a kernel that still runs with all the dense gates queued behind it, or behind its own like.
 */
#define CROWD_WAITED_NS (2 * SECOND)
#define REPEATS_WAITED_NS (60 * SECOND)

static atomic_bool program_holds_streams;

void admission_note_hold(void)
{
    program_holds_streams = true;
}

/* Nothing is known of what lies before a stream's first event. */
static bool may_be_held(const struct stream *stream)
{
    return stream_passages_ahead(stream) & PASSAGE_HOLD ||
           (program_holds_streams && !stream->done.host_ns);
}

static struct ungated ungated_run(const struct candidate *launch, bool sparse, bool in_span)
{
    const struct stream *stream = launch->stream;
    struct ungated run = {stream->account->gates, stream->ungated_launches,
                          stream->ungated_ns + launch->forecast.peak_ns, in_span, sparse};
    if (!launch->forecast.samples)
        run.work_ns += stream->ungated_launches * launch->forecast.peak_ns;
    if (launch->forecast.awaits) /* if that is a mistake, its forecast is far too short */
        run.work_ns += RUNAHEAD_GATED_PATIENCE_NS;
    return run;
}

/* Lets the host go on, and leaves the waiting to the stream. */
static struct hold pass_to_gates(struct candidate *launch, bool sparse, bool in_span)
{
    launch->overdraws = true;
    launch->gate = gate_is_due(ungated_run(launch, sparse, in_span)) ? GATE_FOR_DEBT : GATE_NONE;
    return (struct hold){0};
}

/* For a launch that some governor holds, on a stream that can be gated. The kernel that runs there
 * may be waiting for the host. One that is large is more likely just long, so it is waited for
 * again when more gates could only be had by spacing them out. */
static struct hold hold_or_gate(const struct pacer *pacer, struct candidate *launch,
                                struct hold wait)
{
    struct stream *stream = launch->stream;
    struct backlog backlog = pacer_backlog(pacer, launch);
    /* The driver shares the GPU's time evenly, so each peer at work stretches the kernel. */
    int64_t patience_ns = runahead_patience(&backlog, true) *
                          (1 + min64(pacer->limits->peers.count, MOST_PEERS_COUNTED));
    int64_t left_ns = patience_ns - pacer_time_without_progress(launch, &backlog, true);
    if (!stream_is_stalled(stream) && left_ns > 0)
        return (struct hold){wait.reason, min64(wait.ns, left_ns)};
    stream_give_up_waiting(stream, launch->now);
    bool only_waits =
        backlog.is_running ? backlog.is_tiny && !backlog.repeats : may_be_held(stream);
    if (!only_waits && stream->account->gates >= GATE_SPACING_DENSE &&
        launch->now - stream->stalled_ns < (backlog.repeats ? REPEATS_WAITED_NS : CROWD_WAITED_NS))
        return (struct hold){FOR_BACKLOG, patience_ns};
    return pass_to_gates(launch, only_waits, stream->in_span);
}

/* A kernel that waits for this launch would keep the GPU busy for as long as we slept. The
 * suspicion may be wrong, so launches still go no faster than they would run. */
static struct hold spare_suspect(const struct pacer *pacer, struct candidate *launch,
                                 struct hold wait)
{
    int64_t awaited_ns = meter_awaited_from(pacer->meter);
    if (awaited_ns == INT64_MAX)
        return wait;
    int64_t calm_ns = awaited_ns + PACER_OVERSLEEP_NS - launch->now;
    if (calm_ns > 0)
        return (struct hold){wait.reason, min64(wait.ns, calm_ns)};
    launch->overdraws = true;
    int64_t queued_ns = launch->stream->until_ns - launch->now;
    return (struct hold){FOR_BACKLOG, runahead_wait_when_stalled(queued_ns, PACER_SHORT_QUEUE_NS)};
}

static struct hold spare_running_kernel(const struct pacer *pacer, struct candidate *launch,
                                        struct hold wait)
{
    struct stream *stream = launch->stream;
    bool gated = (stream->count || stream->account->owing) && pacer_can_gate(pacer, launch);
    const struct segment *running = stream_running_segment(stream);
    if (gated && running && running->holds_host)
        stream_give_up_waiting(stream, launch->now);
    if (!(gated && (stream_is_stalled(stream) || stream->account->owing)))
        wait = spare_suspect(pacer, launch, wait);
    return gated && wait.ns && (wait.reason != FOR_ORDER || stream_is_stalled(stream))
               ? hold_or_gate(pacer, launch, wait)
               : wait;
}

/* With no cap there are no gates. Uncut, the launch would have returned, and run on unpaced. */
static bool goes_ungated(const struct pacer *pacer, const struct candidate *launch)
{
    return launch->work->hurried_from_ns && !pacer_has_cap_or_pause(pacer);
}

/* After a signal the host must get on. A little work goes at once, as the program may wait for it
 * before it looks at its flag. So does one longer launch, if it comes to that. The rest is gated.
 */
static struct hold hurry(struct pacer *pacer, struct candidate *launch, struct hold wait)
{
    const struct forecast *forecast = &launch->forecast;
    bool gated = pacer_can_gate(pacer, launch);
    if (pacer->grace_from_ns != launch->grace_from_ns)
        pacer->grace_gates = 0;
    pacer->grace_from_ns = launch->grace_from_ns;
    int64_t cost_ns =
        forecast_is_unknown(forecast) ? SECOND : max64(forecast->peak_ns, LEAST_ADVANCE_NS);
    launch->overdraws = true;
    if (pacer->advanced_ns + cost_ns <= MOST_ADVANCE_NS) {
        pacer->advanced_ns += cost_ns;
        return (struct hold){0};
    }
    if (!pacer->advanced_ns) {
        pacer->advanced_ns = MOST_ADVANCE_NS;
        launch->gate = gated ? GATE_FOR_ADVANCE : GATE_NONE;
        return (struct hold){0};
    }
    if (pacer->grace_gates >= GATE_SPACING_DENSE)
        return wait;
    if (goes_ungated(pacer, launch)) {
        pacer->grace_gates++;
        return (struct hold){0};
    }
    if (!gated || launch->stream->account->gates >= MOST_GATES)
        return wait;
    /* A job that had no cap has timed nothing, and may need hundreds of launches to get there. */
    pass_to_gates(launch, forecast_is_unknown(forecast), false);
    pacer->grace_gates += launch->gate != GATE_NONE;
    return (struct hold){0};
}

/* A piece is sized before its wait, in which another program may turn up. */
static bool is_too_long(const struct pacer *pacer, const struct candidate *launch)
{
    int64_t sized_for_ns = launch->work->sized_for_ns;
    int64_t wanted_ns = sized_for_ns ? pacer_piece_length(pacer, launch->now) : 0;
    return wanted_ns && 3 * wanted_ns < 2 * sized_for_ns;
}

struct hold admission_wait(struct pacer *pacer, struct candidate *launch)
{
    launch->gate = GATE_NONE;
    launch->overdraws = launch->is_let_go = false;
    if (launch->forecast.exempt)
        return (struct hold){0};
    struct hold wait = pacer_wait(pacer, launch);
    launch->is_too_long = is_too_long(pacer, launch);
    if (launch->is_too_long)
        return (struct hold){0};
    if (wait.ns)
        wait = spare_running_kernel(pacer, launch, wait);
    if (wait.ns && launch->grace_from_ns)
        wait = hurry(pacer, launch, wait);
    if (wait.ns || launch->overdraws)
        return wait;

    pacer->advanced_ns = 0;
    if (pacer_takes_break(pacer, launch))
        launch->gate = GATE_FOR_BREAK;
    return wait;
}

/* Nothing is waiting for this host, so it goes only where gates pace as well as holding it would.
 * They do not beside another stream: what is launched there seems to overlap the gated work, and so
 * to cost nothing. Nor do they if long kernels must share a gate, to leave room in the queue. */
static struct hold let_go_behind_gates(const struct pacer *pacer, struct candidate *launch,
                                       struct hold wait)
{
    const struct stream *stream = launch->stream;
    if (stream->account->gates >= MOST_GATES || stream->holds_destroyed ||
        meter_used_other_stream(pacer->meter, stream, launch->now - STREAM_IN_USE_NS))
        return wait;
    bool sparse = !launch->work->is_piece && stream_may_hold_blocker(stream, launch->work);
    struct ungated run = ungated_run(launch, sparse, stream->in_span);
    bool is_unknown = forecast_is_unknown(&launch->forecast);
    bool is_long = is_unknown || run.launches * launch->forecast.peak_ns > GATE_SPACING_SPAN_NS;
    if ((sparse && is_unknown) || (run.gates && is_long && !gate_is_due(run)))
        return wait;
    launch->is_let_go = true;
    return pass_to_gates(launch, sparse, stream->in_span);
}

/* Whole ones could be queued minutes ahead, which is not done for a GPU that has little to do. */
static bool gates_pay(const struct pacer *pacer, const struct candidate *launch,
                      enum other_gpus others)
{
    if (!limits_want_cutting(pacer->limits))
        return false;
    return pacer_is_lengthy(launch) ? launch->work->is_piece || others == OTHER_GPUS_LOADED
                                    : launch->now < pacer->lengthy_until_ns;
}

struct hold admission_let_go(const struct pacer *pacer, struct candidate *launch, struct hold wait,
                             enum other_gpus others)
{
    const struct stream *stream = launch->stream;
    bool looks = wait.reason == FOR_PROBE || wait.reason == FOR_NEWS || wait.reason == FOR_OTHERS;
    if (wait.reason == FOR_ORDER || (looks && !stream->launches) ||
        pacer_steps_aside(pacer, launch->now))
        return wait;
    if (pacer_can_gate(pacer, launch))
        return gates_pay(pacer, launch, others) ? let_go_behind_gates(pacer, launch, wait) : wait;
    launch->overdraws = others >= OTHER_GPUS_DRIVEN && (looks || wait.reason == FOR_BACKLOG) &&
                        pacer->budget.duty == SHARE_ALL;
    return launch->overdraws ? (struct hold){0} : wait;
}
