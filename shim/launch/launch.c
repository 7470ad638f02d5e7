#include "shim/launch/launch.h"

#include "shim/base/thread.h"
#include "shim/gpu/other_gpus.h"
#include "shim/launch/green_streams.h"
#include "shim/launch/wait.h"
#include "shim/meter/events.h"
#include "shim/meter/legacy_stream.h"
#include "shim/process/process.h"

/* False for a launch into a capture, which runs nothing, and when the driver will not say. Then
 * the launch is probably in error too, so we complain only if it succeeds. */
static bool find_key(struct failure *failure, const struct launch *launch, struct stream_key *key)
{
    CUstreamCaptureStatus status;
    CUstream stream = launch->stream;
    *key = launch->key;
    if (key->context)
        return true;
    return DRIVER_TRY(failure, cuStreamIsCapturing, stream, &status) &&
           status == CU_STREAM_CAPTURE_STATUS_NONE &&
           driver_succeeded(failure, "cuStreamGetCtx", stream_key_of(stream, key));
}

static bool stream_survives(const struct ticket *ticket)
{
    return ticket->stream->generation == ticket->generation;
}

/* Carries out the plan up to the launch, and cuts the plan down to what could be done. */
static void open_segment_drops_lock(struct ticket *ticket, const struct candidate *launch)
{
    struct gpu *gpu = ticket->gpu;
    struct plan *plan = &ticket->plan;
    if (launch->forecast.exempt) {
        *plan = (struct plan){.watched = false};
        events_seal_drops_lock(&gpu->meter, ticket->stream);
        return;
    }
    *plan =
        meter_plan(&gpu->meter, ticket->stream, &launch->forecast, pacer_metering_duty(&gpu->pacer),
                   pacer_cap_binds(&gpu->pacer, launch->now), launch->now);
    if (plan->close_first || plan->open)
        plan->alone &= events_record_drops_lock(&gpu->meter, ticket->stream, EVENT_PLAIN);
    if (!ticket->stream->chained)
        *plan = (struct plan){.watched = false};
}

static void enter(struct ticket *ticket, const struct candidate *launch, struct stream_key key)
{
    struct gpu *gpu = ticket->gpu;
    struct stream *stream = ticket->stream;
    stream->submitting++;
    stream->launcher = thread_id();
    fast_path_allow(gpu, stream, key, launch->now);
    ticket->charge =
        gpu_enter(gpu, stream, launch->work, &launch->forecast, ticket->plan.watched, launch->now);
    stream->open.closing = ticket->plan.close;
    legacy_settle_race(&gpu->meter, stream, key);
    pacer_note_launch(&gpu->pacer, launch, ticket->charge);
    other_gpus_note_launch(
        gpu->device.ordinal,
        max64(gpu->meter.until_ns, budget_paid_at(&gpu->pacer.budget, launch->now)),
        pacer_is_lengthy(launch));
    if (gpu->meter.until_ns > gpu->row.published_until_ns + 2 * GPU_VISIT_NS)
        gpu_visit(gpu, true, launch->now);
    ticket->cpu_time_ns = gpu->meter.launches_block ? os_cpu_time() : 0;
}

/* False for a piece that is too long. */
static bool admit(const struct launch *launch, struct ticket *ticket)
{
    OS_KEEP_ERRNO;
    *ticket = (struct ticket){0};
    struct stream_key key;
    struct candidate admitted = {.work = &launch->work};
    struct gpu *gpu = launch->work.code && find_key(&ticket->failure, launch, &key)
                          ? wait_and_lock(key, &admitted)
                          : NULL;
    if (!gpu)
        return !admitted.is_too_long;
    ticket->gpu = gpu;
    if (admitted.waiting_from_ns && meter_is_idle(&gpu->meter))
        ticket->woken_ns = admitted.now;
    ticket->stream = admitted.stream;
    ticket->generation = admitted.stream->generation;
    open_segment_drops_lock(ticket, &admitted);
    if (stream_survives(ticket))
        enter(ticket, &admitted, key);
    else
        ticket->gpu = NULL;
    lock_release(&gpu->lock);
    return true;
}

static void close_segment_drops_lock(const struct ticket *ticket, int64_t launched_ns)
{
    struct meter *meter = &ticket->gpu->meter;
    struct stream *stream = ticket->stream;
    struct segment *open = &stream->open;
    bool last_of_the_overtaken = open->overtaken && !stream->submitting;
    if (!(ticket->plan.close || last_of_the_overtaken) || !open->launches || stream->recording)
        return;
    bool alone = ticket->plan.alone && open->launches == 1 && !open->mixed && !stream->submitting;
    open->alone = alone;
    open->in_call = true;
    if (alone && meter->launches_block)
        open->spun_ns = os_cpu_time() - ticket->cpu_time_ns;
    else if (alone)
        open->last_ns = launched_ns;
    if (events_record_drops_lock(meter, stream, EVENT_PLAIN) && alone &&
        meter_wants_calibration(stream))
        events_record_drops_lock(meter, stream, EVENT_CALIBRATES);
}

void launch_finish(const struct ticket *ticket, CUresult result)
{
    OS_KEEP_ERRNO;
    struct gpu *gpu = ticket->gpu;
    if (!gpu) {
        if (ticket->failure.call && result == CUDA_SUCCESS)
            driver_complain(ticket->failure.call, ticket->failure.result);
        return;
    }
    int64_t launched_ns = ticket->plan.alone || ticket->woken_ns ? os_now() : 0;
    lock_take(&gpu->lock);
    if (ticket->woken_ns && !gpu->meter.launches_block)
        program_events_count_waking(&gpu->meter.program_events, launched_ns - ticket->woken_ns);
    gpu->statistics.launches -= result != CUDA_SUCCESS;
    if (stream_survives(ticket)) {
        ticket->stream->submitting -= !ticket->fast;
        if (result == CUDA_SUCCESS) {
            close_segment_drops_lock(ticket, launched_ns);
        } else {
            meter_withdraw(&gpu->meter, ticket->stream, ticket->charge, ticket->plan.watched);
            gpu->audit_due_ns = 0; /* which takes the refund */
        }
    }
    lock_release(&gpu->lock);
}

/* A launch may need more multiprocessors than we offer. It then runs unconfined. */
static CUresult submit(const struct launch *launch)
{
    share_t share = launch->may_be_confined ? process_settings->sms : 0;
    CUstream handle;
    struct green_stream *green = share ? green_streams_enter(launch->stream, share, &handle) : NULL;
    if (!green)
        return launch->submit(launch, NULL);
    CUresult result = launch->submit(launch, handle);
    green_streams_leave(green);
    return result == CUDA_SUCCESS ? result : launch->submit(launch, NULL);
}

CUresult launch_run(const struct launch *launch)
{
    struct ticket ticket;
    bool is_fast = process_is_metering() && fast_path_enter(launch->stream, &launch->work, &ticket);
    if (!is_fast && !admit(launch, &ticket))
        return LAUNCH_TOO_LONG;
    return launch_end(&ticket, submit(launch));
}
