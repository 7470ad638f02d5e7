#include "shim/launch/wait.h"

#include "shim/base/signals.h"
#include "shim/driver/nccl.h"
#include "shim/gpu/admission.h"
#include "shim/gpu/other_gpus.h"
#include "shim/gpu/registry.h"
#include "shim/launch/gating.h"
#include "shim/launch/pass_through.h"
#include "shim/meter/events.h"
#include "shim/meter/legacy_stream.h"
#include "shim/process/process.h"

/* Sleeps are cut up so that a refund from the audit, or a new cap, can end them early. */
#define NAP_WHILE_BUSY_NS (4 * MS)
#define NAP_WHILE_IDLE_NS (20 * MS)

/* Each waking reads every peer's row, so the cost to a crowd grows with the square of its size. */
#define NAP_IN_A_CROWD_NS (40 * MS)
enum { CROWD = 32 };

#define LEAST_PIECE_POLL_NS (50 * US)

/* Around the end that is forecast for a piece with none behind it, we look without sleeping. */
#define WATCHED_END_NS (130 * US)

struct waiter {
    struct stream_key key;
    struct candidate *launch;
    struct hold (*ask)(struct waiter *waiter, struct gpu *gpu);
    jump_guard guard; /* from its first sleep on */
    struct long_stay stay;

    /* For wait_for_pieces(). */
    unsigned allowed;
    int64_t last_ns, patience_ns;
    enum piece_wait outcome;

    bool others_run_on; /* for wait_for_other_streams() */
};

static atomic_int sleepers;
static THREAD_LOCAL int own_sleepers; /* a signal handler may ask from inside a sleep */

bool wait_is_empty(void)
{
    return sleepers == own_sleepers;
}

static void leave_sleepers(void *unused)
{
    (void)unused;
    sleepers--;
    own_sleepers--;
}

static void end_waiting(struct waiter *waiter)
{
    signals_end_stay(&waiter->stay);
    if (waiter->launch->waiting_from_ns)
        thread_end_guard(&waiter->guard, true);
}

/* The clock of delay has to know when a copy in the stream ends. */
static void close_segments_drops_lock(struct meter *meter, struct stream *stream, CUcontext context)
{
    if (meter->program_events.any && stream->loaded && !stream->open.launches && !stream->count &&
        events_record_drops_lock(meter, stream, EVENT_PLAIN))
        stream->chained = stream->open.launches > 0;
    events_close_own_drops_lock(meter, context, false);
}

static void sleep_drops_lock(struct waiter *waiter, struct gpu *gpu, struct hold wait)
{
    struct candidate *launch = waiter->launch;
    struct meter *meter = &gpu->meter;
    launch->stream->launcher = thread_id(); /* whoever launched last may not come back */
    if (!launch->waiting_from_ns) {
        launch->waiting_from_ns = launch->now;
        sleepers++;
        own_sleepers++;
        thread_guard_jumps(&waiter->guard, leave_sleepers, NULL);
    }
    if (pacer_note_sleep(&gpu->pacer, wait.reason, launch->now))
        gpu_note_hunger(gpu, launch->now);
    close_segments_drops_lock(meter, launch->stream, waiter->key.context);
    int64_t idle_ns = gpu->limits.peers.count < CROWD ? NAP_WHILE_IDLE_NS : NAP_IN_A_CROWD_NS;
    int64_t until_ns =
        launch->now + min64(wait.ns, meter_has_events(meter) ? NAP_WHILE_BUSY_NS : idle_ns);
    meter->holding_from_ns = launch->waiting_from_ns;
    program_events_note_hold(&meter->program_events, launch->waiting_from_ns, until_ns);
    lock_release(&gpu->lock);

    int64_t from = os_now();
    signals_stay_lasts(&waiter->stay, max64(wait.ns, from - launch->waiting_from_ns));
    signals_sleep(max64(until_ns - from, 0));
    int64_t now = os_now();

    lock_take(&gpu->lock);
    pacer_note_waking(&gpu->pacer, launch, wait.reason, from, now);
    if (wait.reason != FOR_PIECE) {
        gpu->statistics.sleeps++;
        gpu->statistics.slept_ns += now - from;
    }
}

/* An event behind the program's own copy or wait says nothing; the next one will. */
static void probe_drops_lock(struct gpu *gpu, struct stream *stream)
{
    bool recorded =
        events_record_drops_lock(&gpu->meter, stream, stream->loaded ? EVENT_PLAIN : EVENT_PROBES);
    int64_t now = gpu->pacer.yielding.probed_ns = gpu->pacer.probed_ns = os_now();
    if (!recorded)
        yield_note_probe(&gpu->pacer.yielding.governor, now, now);
}

/* False if nothing limits the process, so that the launch passes. */
static bool catch_up(struct gpu *gpu, int64_t now)
{
    if (now >= gpu->audit_due_ns)
        gpu_audit(gpu, now);
    uint64_t passed = pass_through_take_launches();
    gpu->statistics.launches += passed;
    gpu_visit_if_due(gpu, now);
    if (process_is_metering())
        return true;
    gpu->statistics.launches++;
    pass_through_for(GPU_VISIT_NS, passed);
    return false;
}

static struct gpu *loop_and_lock(struct waiter *waiter)
{
    struct candidate *launch = waiter->launch;
    struct gpu *gpu;
    for (; (gpu = registry_lock(waiter->key, &launch->stream)); lock_release(&gpu->lock)) {
        if (!legacy_order_launch_drops_lock(&gpu->meter, launch->stream, waiter->key))
            continue;
        int64_t now = launch->now = os_now();
        bool audits = now >= gpu->audit_due_ns;
        if (!catch_up(gpu, now)) {
            lock_release(&gpu->lock);
            return NULL;
        }
        if (launch->waiting_from_ns)
            meter_hide_from_events(&gpu->meter, launch->waiting_from_ns, now);
        launch->grace_from_ns =
            signals_grace_from(now) ?: (launch->work ? launch->work->hurried_from_ns : 0);
        struct hold wait = waiter->ask(waiter, gpu);
        if (!wait.ns && launch->gate && !gating_queue_drops_lock(gpu, launch, waiter->key))
            continue;
        if (!wait.ns)
            break;

        /* Nothing is done on old news. */
        if (audits && wait.reason == FOR_PROBE)
            probe_drops_lock(gpu, launch->stream);
        else if (audits && wait.reason != FOR_NEWS)
            sleep_drops_lock(waiter, gpu, wait);
        gpu->audit_due_ns = now;
    }
    if (gpu && launch->waiting_from_ns)
        gpu->meter.holding_from_ns = 0;
    return gpu;
}

static bool is_nccl(const struct work *work)
{
    return nccl_has_kernel(work->code);
}

static struct hold ask_pacer(struct waiter *waiter, struct gpu *gpu)
{
    struct candidate *launch = waiter->launch;
    launch->forecast = *forecast_for(&gpu->meter.forecasts, launch->work, is_nccl);
    struct hold wait = admission_wait(&gpu->pacer, launch);
    enum other_gpus others = wait.ns
                                 ? other_gpus_waiting(gpu->device.ordinal, launch->now, launch->now)
                                 : OTHER_GPUS_NONE;
    return others ? admission_let_go(&gpu->pacer, launch, wait, others) : wait;
}

struct gpu *wait_and_lock(struct stream_key key, struct candidate *launch)
{
    struct waiter waiter = {key, launch, .ask = ask_pacer};
    struct gpu *gpu = loop_and_lock(&waiter);
    end_waiting(&waiter);
    if (!gpu)
        return NULL;
    if (launch->waiting_from_ns) {
        gpu->meter.held_from_ns = launch->waiting_from_ns;
        gpu->meter.held_until_ns = launch->now;
    }
    if (launch->is_too_long) {
        lock_release(&gpu->lock);
        return NULL;
    }
    pacer_note_admission(&gpu->pacer, launch);
    return gpu;
}

static struct hold ask_of_other_streams(struct waiter *waiter, struct gpu *gpu)
{
    const struct candidate *launch = waiter->launch;
    int64_t from_ns = launch->waiting_from_ns ?: launch->now;
    int64_t overdue_ns = meter_longest_in_doubt(&gpu->meter, launch->stream, from_ns, launch->now);
    int64_t waited_ns = launch->now - from_ns;
    waiter->others_run_on = overdue_ns >= 0;
    bool waits = waiter->others_run_on && max64(overdue_ns, waited_ns) < RUNAHEAD_GATED_PATIENCE_NS;
    return (struct hold){FOR_PIECE, waits ? MS : 0};
}

bool wait_for_other_streams(struct stream_key key)
{
    struct waiter waiter = {key, &(struct candidate){0}, .ask = ask_of_other_streams};
    struct gpu *gpu = loop_and_lock(&waiter);
    if (gpu)
        lock_release(&gpu->lock);
    end_waiting(&waiter);
    return !waiter.others_run_on;
}

/* Once the awaited piece has ended, the GPU may idle until we notice. A cap would have it idle
 * anyway. */
static struct hold next_look(const struct waiter *waiter, const struct gpu *gpu, int64_t from)
{
    int64_t now = waiter->launch->now, left_ns = waiter->launch->stream->until_ns - now;
    bool is_urgent = !pacer_cap_binds(&gpu->pacer, now);
    int64_t ns = left_ns - waiter->last_ns;
    if (ns <= 0)
        ns = (now - from) / (is_urgent ? 64 : 16);
    if (is_urgent && !waiter->allowed && left_ns > -WATCHED_END_NS) {
        if (left_ns < WATCHED_END_NS + LEAST_PIECE_POLL_NS)
            return (struct hold){FOR_NEWS, 1};
        ns = min64(ns, left_ns - WATCHED_END_NS);
    }
    return (struct hold){FOR_PIECE, clamp64(ns, LEAST_PIECE_POLL_NS, NAP_WHILE_BUSY_NS)};
}

static struct hold ask_for_room(struct waiter *waiter, struct gpu *gpu)
{
    struct stream *stream = waiter->launch->stream;
    int64_t now = waiter->launch->now;
    int64_t from = waiter->launch->waiting_from_ns ?: now;
    bool has_room = stream->launches <= waiter->allowed;
    bool had_stalled = stream_is_stalled(stream);
    int64_t quiet_from = had_stalled ? stream->stalled_ns : max64(from, stream->until_ns);
    bool stuck = !has_room && now - quiet_from > waiter->patience_ns;
    bool measurable = now >= stream->context->retry_ns;
    if (stuck && !had_stalled)
        stream->stalled_ns = now;
    waiter->outcome =
        measurable && !waiter->launch->grace_from_ns ? PIECES_HAVE_ROOM : PIECES_UNPACED;
    if (stuck)
        waiter->outcome = PIECES_STUCK;
    if (has_room || waiter->outcome != PIECES_HAVE_ROOM)
        return (struct hold){0};
    return next_look(waiter, gpu, from);
}

enum piece_wait wait_for_pieces(struct stream_key key, unsigned allowed, int64_t last_ns,
                                int64_t patience_ns)
{
    struct waiter waiter = {key,
                            &(struct candidate){0},
                            ask_for_room,
                            .allowed = allowed,
                            .last_ns = last_ns,
                            .patience_ns = patience_ns};
    struct gpu *gpu = loop_and_lock(&waiter);
    if (gpu)
        lock_release(&gpu->lock);
    end_waiting(&waiter);
    return gpu ? waiter.outcome : PIECES_UNPACED;
}
