/* Turns finished events into bills and into better forecasts. */
#include "shim/meter/meter.h"

/* An event is seen to be done at most this long after its time stamp. */
#define SEEN_WITHIN_NS (20 * US)

/* A segment left open for this long is on a stream that the program has stopped using. */
#define ABANDONED_NS (100 * MS)

/* Submitting one launch and its events takes less than this unless the thread was descheduled. */
#define PROMPT_NS (50 * US)
#define STOPPED_NS (1 * MS)
#define MOST_LAGS_EXCUSED 2

/* An event that happens this long after it was recorded has waited for the kernel. */
#define STILL_RUNNING_NS (10 * US)

#define NOISE_NS (20 * US)

/* An event's time on the host's clock may be early by this much. */
#define EARLY_NS (200 * US)

/* More than the two switches that another program's shortest turn would cost. */
#define LATE_NS (400 * US)

/* A piece that ends by the clock is late by at most one such turn, however long it is. */
#define UNEVEN_PIECE_NS (600 * US)

/* Deferred debt is paid by adding this part to each later bill. */
#define INSTALMENT 8

/* What a program may take to queue the work behind a kernel that holds a stream, and release it. */
#define FEW_CALLS_NS (3 * MS)

#define BELIEVED_ASLEEP_NS (1 * SECOND)

/* What the events say of a segment, on the host's clock. Before `certain_ns` the host was still
 * submitting, so the GPU may have idled; from there to the end it was busy. */
struct reading {
    int64_t start_ns, certain_ns, end_ns;
    int64_t busy_ns;
    int64_t deferred_ns; /* the part of that which was our doing */
};

/* A kernel that spins until the program's next step lasts as long as we delay that step. Learning
 * that length would delay the step for longer each time. Such a kernel outlasts both its forecast
 * and a wait of ours, and ends soon after that. */
static int64_t time_awaiting_us(const struct meter *meter, const struct segment *segment,
                                const struct reading *reading)
{
    int64_t held_ns = meter->held_until_ns - max64(meter->held_from_ns, reading->certain_ns);
    int64_t after_ns = reading->end_ns - meter->held_until_ns;
    int64_t least_ns = meter->forecasts.contended ? 5 * MS : MS / 2; /* more than another's turn */
    int64_t soon_ns = max64(held_ns / STREAM_AWAITED_WITHIN,
                            work_is_tiny(&segment->work) ? min64(held_ns / 2, FEW_CALLS_NS) : 0);
    int64_t usual_ns =
        segment->forecast_ns +
        time_slices_added(&meter->time_slices, segment->forecast_ns, reading->end_ns);
    bool awaited = held_ns > least_ns && after_ns > -PROMPT_NS && after_ns < soon_ns &&
                   reading->busy_ns > usual_ns + usual_ns / 8;
    return awaited ? held_ns : 0;
}

/* Then it had no need of the host. */
static bool ended_in_a_hold(const struct meter *meter, int64_t end_ns)
{
    return (meter->holding_from_ns && end_ns > meter->holding_from_ns + PROMPT_NS) ||
           (end_ns > meter->held_from_ns + PROMPT_NS && end_ns < meter->held_until_ns - EARLY_NS);
}

static void learn(struct meter *meter, const struct work *work, int64_t ran_ns, int64_t now)
{
    ran_ns = max64(ran_ns, 1 * US);
    meter->longest_ns = max64(meter->longest_ns, ran_ns);
    if (ran_ns > METER_LONG_NS && meter->long_count < (int)LENGTH(meter->long_ones))
        meter->long_ones[meter->long_count++] = *work;
    forecast_learn(&meter->forecasts, work, ran_ns, now);
}

/* For a segment of one kind of launch. */
static bool learn_if_awaiting(struct meter *meter, const struct segment *segment,
                              struct reading *reading)
{
    struct forecast *forecast = forecast_find(&meter->forecasts, &segment->work);
    int64_t awaited_ns = forecast ? time_awaiting_us(meter, segment, reading) : 0;
    if (forecast && !awaited_ns && ended_in_a_hold(meter, reading->end_ns))
        forecast->awaits = forecast->holds_host = false;
    if (!awaited_ns)
        return false;
    int64_t after_ns = reading->end_ns - meter->held_until_ns;
    bool surely = after_ns < awaited_ns / STREAM_AWAITED_WITHIN;
    if (surely && meter_may_defer(meter, awaited_ns))
        reading->deferred_ns = awaited_ns;
    forecast->awaits = true;
    forecast->holds_host |= surely && awaited_ns > RUNAHEAD_GATED_PATIENCE_NS / 2;
    learn(meter, &segment->work, min64(forecast->mean_ns, after_ns), reading->end_ns);
    return true;
}

/* For how long the stream idled between a lone launch's first event and its kernel. An event's time
 * is placed at the start of the call that would have recorded it on an idle stream. The stream is
 * free only after that call and the event itself, which together are as long as a tiny kernel. A
 * call that returned much later than its event was held up on the way out, by Ctrl-Z for one. */
static int64_t idle_before(const struct stream *stream, const struct segment *segment,
                           int64_t opened_ns)
{
    const struct context *context = stream->context;
    int64_t soonest_ns = opened_ns + context->record_cost_ns;
    int64_t reached_ns = clamp64(stream->done_recorded_ns, soonest_ns, soonest_ns + PROMPT_NS);
    return max64(segment->last_ns - reached_ns - context->event_cost_ns, 0);
}

/* The closing event came too late to show when the kernel ended. An event that is late by much may
 * also seem to have waited, behind another program or through the clocks' drift. */
static bool is_closed_late(const struct event *event, int64_t end_ns)
{
    return event->recorded_ns - event->segment.last_ns > STOPPED_NS ||
           (event->recorded_ns - event->segment.first_ns > PROMPT_NS &&
            end_ns - event->recorded_ns < STILL_RUNNING_NS);
}

/* To the events, a stop inside a blocking launch looks just like a long kernel. But a stopped
 * thread uses no CPU, and the driver spins as it waits unless the program has asked it not to. */
static int64_t earliest_blocked_start(const struct event *event)
{
    return event->recorded_ns - event->segment.spun_ns - BELIEVED_ASLEEP_NS;
}

/* Most of a kernel may have run while the host lagged. Taken for a tiny one, it would be let
 * through by the hundred. But a host that always lags has to be believed. */
static bool is_excused(struct forecast *forecast, bool is_mostly_unseen)
{
    if (!forecast || !is_mostly_unseen || forecast->lags == MOST_LAGS_EXCUSED)
        return false;
    forecast->lags++;
    return true;
}

/* On an idle stream the first event happens at once, and the kernel starts only as its launch
 * returns. That gap is known, so the kernel's own time is too. False if the host lagged, which
 * leaves only the range that any segment gives. */
static bool read_alone(struct meter *meter, const struct stream *stream, const struct event *event,
                       int64_t opened_ns, struct reading *reading)
{
    const struct segment *segment = &event->segment;
    int64_t start_ns = min64(opened_ns + idle_before(stream, segment, opened_ns), reading->end_ns);
    struct forecast *forecast = forecast_find(&meter->forecasts, &segment->work);
    if (meter->launches_block)
        start_ns = clamp64(earliest_blocked_start(event), start_ns, reading->end_ns);

    bool host_lagged = !meter->launches_block && is_closed_late(event, reading->end_ns);
    if (host_lagged && forecast && forecast->samples >= FORECAST_TRUSTED)
        return false;
    if (host_lagged)
        start_ns = max64(start_ns, reading->certain_ns);
    *reading = (struct reading){start_ns, start_ns, reading->end_ns, reading->end_ns - start_ns, 0};

    if (learn_if_awaiting(meter, segment, reading))
        return true;
    reading->busy_ns = time_slices_own(&meter->time_slices, reading->busy_ns, segment->forecast_ns,
                                       reading->end_ns);
    int64_t unseen_ns = host_lagged ? event->recorded_ns - segment->first_ns : 0;
    if (!is_excused(forecast, unseen_ns > max64(reading->busy_ns, 2 * PROMPT_NS)))
        learn(meter, &segment->work, reading->busy_ns - stream->context->event_cost_ns,
              reading->end_ns);
    return true;
}

/* Where the host pauses between launches, any forecast that is too long fits in the reading. */
static bool last_was_brief(const struct segment *segment, const struct reading *reading)
{
    return !segment->mixed && 2 * (reading->end_ns - segment->last_ns) + EARLY_NS <
                                  segment->forecast_ns / segment->launches;
}

/* A shared segment teaches us when it held one kind of launch and was read exactly, or when its
 * forecast was plainly wrong. */
static void check_forecast(struct meter *meter, const struct stream *stream,
                           const struct segment *segment, const struct reading *reading)
{
    int64_t ran_ns = reading->busy_ns - stream->context->event_cost_ns;
    bool exact = reading->certain_ns == reading->start_ns;
    bool wrong = ran_ns > 2 * segment->forecast_ns + NOISE_NS ||
                 2 * ran_ns + NOISE_NS < segment->forecast_ns;
    if (wrong || last_was_brief(segment, reading))
        forecast_doubt_all(&meter->forecasts);
    if (segment->mixed || !(exact || wrong))
        return;
    learn(meter, &segment->work, ran_ns / segment->launches, reading->end_ns);
}

static struct reading read_segment(struct meter *meter, const struct stream *stream,
                                   const struct event *event, struct moment end)
{
    const struct segment *segment = &event->segment;
    int64_t opened_ns = end.host_ns - max64(end.gpu_ns - stream->done.gpu_ns, 0);
    struct reading reading = {.end_ns = end.host_ns};
    reading.start_ns = clamp64(segment->first_ns, opened_ns, end.host_ns);
    bool was_blocked = meter->launches_block && segment->in_call;
    int64_t submitted_ns = was_blocked ? earliest_blocked_start(event) : event->recorded_ns;
    reading.certain_ns = clamp64(submitted_ns, reading.start_ns, end.host_ns);
    int64_t open_until_ns = max64(end.host_ns - event->shut_ns, reading.start_ns);
    reading.busy_ns = clamp64(segment->forecast_ns + stream->context->event_cost_ns,
                              open_until_ns - reading.certain_ns, open_until_ns - reading.start_ns);
    if (segment->alone && !event->shut_ns && read_alone(meter, stream, event, opened_ns, &reading))
        return reading;
    if (segment->launches == 1 && !segment->mixed && !event->shut_ns &&
        learn_if_awaiting(meter, segment, &reading))
        return reading;
    reading.busy_ns =
        time_slices_own(&meter->time_slices, reading.busy_ns, segment->forecast_ns, end.host_ns);
    check_forecast(meter, stream, segment, &reading);
    return reading;
}

/* An event occupies the GPU too, and nvidia-smi counts that. */
static struct reading read_bare_event(const struct stream *stream, const struct event *event,
                                      struct moment end)
{
    int64_t *cost_ns = &stream->context->event_cost_ns;
    int64_t apart_ns = max64(end.gpu_ns - stream->done.gpu_ns, 1);
    if (event->purpose == EVENT_CALIBRATES && apart_ns < NOISE_NS &&
        (!*cost_ns || apart_ns < *cost_ns))
        *cost_ns = apart_ns;
    int64_t start_ns = end.host_ns - *cost_ns;
    return (struct reading){start_ns, start_ns, end.host_ns, *cost_ns, 0};
}

static void note_delay(struct meter *meter, const struct stream *stream, const struct event *event,
                       int64_t end_ns)
{
    const struct segment *segment = &event->segment;
    if (event->into_idle_gpu)
        time_slices_note_delay(&meter->time_slices, end_ns - event->recorded_ns,
                               event->recorded_ns - stream->done.host_ns, end_ns);
    if (event->purpose == EVENT_PROBES) {
        meter->probe = (struct delay){event->recorded_ns, max64(end_ns, event->recorded_ns)};
        return;
    }
    int64_t start_ns =
        max64(stream->done.host_ns, segment->launches ? segment->first_ns : event->due_ns);
    int64_t due_ns =
        max64(max64(start_ns + segment->forecast_ns, segment->soonest_end_ns), event->recorded_ns);
    int64_t uneven_ns =
        min64(segment->forecast_ns / 4, segment->work.is_piece ? UNEVEN_PIECE_NS : INT64_MAX);
    if (event->due_ns && !segment->untimed && end_ns - due_ns > LATE_NS + uneven_ns)
        meter->late = (struct delay){due_ns, end_ns};
}

static void settle(struct meter *meter, const struct segment *segment, int64_t billed_ns)
{
    meter->busy_ns += billed_ns;
    meter->correction_ns += billed_ns - segment->debit_ns;
}

static void bill(struct meter *meter, struct stream *stream, const struct event *event,
                 struct moment end)
{
    struct reading reading = event->segment.launches ? read_segment(meter, stream, event, end)
                                                     : read_bare_event(stream, event, end);
    int64_t certain_ns = min64(reading.end_ns - reading.certain_ns, reading.busy_ns);
    int64_t billed_ns = timeline_add(&meter->timeline, reading.start_ns, reading.certain_ns,
                                     reading.busy_ns - certain_ns);
    billed_ns += timeline_add(&meter->timeline, reading.certain_ns, reading.end_ns, certain_ns);
    if (event->segment.may_lack)
        billed_ns = max64(billed_ns, event->segment.debit_ns);
    settle(meter, &event->segment, billed_ns);
    int64_t deferred_ns = reading.deferred_ns ? min64(reading.deferred_ns, billed_ns)
                                              : -min64(meter->deferred_ns, billed_ns / INSTALMENT);
    meter->deferred_ns += deferred_ns;
    meter->correction_ns -= deferred_ns;
    note_delay(meter, stream, event, end.host_ns);
    if (event->segment.launches)
        meter->billed_until_ns = end.host_ns;
    stream->done = end;
    stream->done_recorded_ns = event->recorded_ns;
}

static void bill_as_forecast(struct meter *meter, struct stream *stream)
{
    struct segment segment = stream_take_open(stream);
    stream->abandoned = true;
    int64_t start_ns = max64(segment.first_ns, stream->done.host_ns);
    settle(meter, &segment,
           timeline_add(&meter->timeline, start_ns, stream->until_ns, segment.forecast_ns));
}

/* Where launches block, an event that had to wait has not overtaken the launch in progress. */
static bool holds_its_kernel_after_all(const struct meter *meter, const struct event *event,
                                       int64_t end_ns)
{
    const struct segment *segment = &event->segment;
    return meter->launches_block && segment->may_lack && segment->launches == 1 &&
           !segment->stand_in && end_ns - event->recorded_ns > STILL_RUNNING_NS;
}

static void audit_stream(struct meter *meter, struct stream *stream, int64_t now)
{
    unsigned before = stream->count;
    while (stream->count > stream->recording) {
        struct event *oldest = stream_event(stream, 0);
        int64_t earliest_ns = oldest->earliest_ns;
        struct moment end;
        CUresult result = context_read_event(stream->context, oldest->handle, earliest_ns, &end);
        if (result == CUDA_ERROR_NOT_READY) {
            oldest->earliest_ns = max64(earliest_ns, now - SEEN_WITHIN_NS);
            break;
        }
        if (result != CUDA_SUCCESS) {
            context_fail(stream->context, "cuEventElapsedTime", result);
            if (!stream->recording)
                meter_write_off_stream(meter, stream, true);
            return;
        }
        struct event event = stream_take_oldest(stream);
        if (holds_its_kernel_after_all(meter, &event, end.host_ns))
            event.segment.may_lack = event.segment.mixed = false;
        bill(meter, stream, &event, end);
    }
    if (stream->count != before)
        stream_reforecast(stream);
    bool blocked = meter->launches_block && stream->submitting;
    if (stream->open.launches && now - stream->launched_ns > ABANDONED_NS && !stream->count &&
        !blocked)
        bill_as_forecast(meter, stream);
}

void meter_audit(struct meter *meter, int64_t now)
{
    meter->until_ns = meter->retired_ns;
    for (int i = 0; i < meter->stream_count; i++) {
        struct stream *stream = &meter->streams[i];
        if (!stream_is_idle(stream))
            audit_stream(meter, stream, now);
        meter->until_ns = max64(meter->until_ns, stream->until_ns);
    }
}
