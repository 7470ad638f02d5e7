#include "shim/cut/engine.h"

#include "shim/cut/brevity.h"
#include "shim/cut/cut.h"
#include "shim/cut/reasons.h"
#include "shim/driver/multiprocessors.h"
#include "shim/gpu/other_gpus.h"
#include "shim/gpu/registry.h"
#include "shim/launch/wait.h"
#include "shim/policy/pieces.h"
#include "shim/process/process.h"

#define FEW_TURNS_NS (16 * MS)
#define NOTICEABLE_NS (200 * US)

/* How long a kernel whose arguments change its speed is feared after its last long launch. */
#define SLOW_FEARED_NS (10 * SECOND)

/* Cutting a short launch would otherwise clear the next long one, each time. `whole_ns` is what
 * launches that ran whole say of this one. */
static bool may_turn_slow(struct kernel *kernel, double threads, double expected_ns,
                          int64_t whole_ns)
{
    bool seems_short = expected_ns < PIECES_WORTH_CUTTING_NS;
    bool was_misjudged = whole_ns >= PIECES_WORTH_CUTTING_NS && expected_ns > 0 && seems_short;
    if (was_misjudged)
        kernel->slow_ns_per_thread = (double)whole_ns / threads;
    if (kernel->slow_ns_per_thread * threads < PIECES_WORTH_CUTTING_NS)
        return false;
    int64_t now = os_now();
    if (was_misjudged || (!seems_short && now < kernel->slow_until_ns))
        kernel->slow_until_ns = now + SLOW_FEARED_NS;
    return now < kernel->slow_until_ns;
}

struct arguments {
    uint64_t threads;
    void **values, **extra;
};

static bool is_in_doubt(struct kernel *kernel, const void *data)
{
    const struct arguments *arguments = data;
    const struct cutter *watcher = kernel->watcher;
    struct launch launch; /* clearing the rest would take longer than all else here */
    launch.values = arguments->values;
    launch.extra = arguments->extra;
    if (watcher && watcher->may_have_grown(&launch, kernel))
        kernel->ns_per_thread = 0;
    double threads = (double)arguments->threads, ns = kernel->ns_per_thread * threads;
    return ns == 0 || ns >= PIECES_WORTH_CUTTING_NS ||
           kernel->slow_ns_per_thread * threads >= PIECES_WORTH_CUTTING_NS;
}

bool engine_has_doubts(const struct work *work, void **values, void **extra)
{
    return kernels_any_cut(work->code, is_in_doubt,
                           &(struct arguments){work->threads, values, extra});
}

/* The limits are read first, since this may be the first launch, or the first after an order. */
bool engine_wants(struct launch *launch)
{
    OS_KEEP_ERRNO;
    const struct work *work = &launch->work;
    struct stream_key key;
    struct stream *stream;
    if (!process_may_cut(process_settings) || !work->code ||
        driver_may_be_capturing(launch->stream) ||
        stream_key_of(launch->stream, &key) != CUDA_SUCCESS)
        return false;
    launch->key = key;
    struct gpu *gpu = registry_lock(key, &stream);
    if (!gpu)
        return false;
    gpu_visit_if_due(gpu, os_now());
    bool is_wanted = limits_want_cutting(&gpu->limits);
    const struct forecast *forecast = forecast_find(&gpu->meter.forecasts, work);
    bool was_short = !work->is_graph && forecast && forecast->samples &&
                     (double)forecast->peak_ns < cutter_long_ns();
    lock_release(&gpu->lock);
    return is_wanted && (!was_short || engine_has_doubts(work, launch->values, launch->extra));
}

/* A program's own kernel that has never been timed may be its only one, so it counts as long unless
 * its code rules that out. A library has thousands, and twins for them all would slow every
 * program's start. */
static bool may_be_long(struct cut *cut)
{
    const struct work *work = &cut->request.launch->work;
    struct kernel *kernel = cut->pin.kernel;
    struct stream *stream;
    cut->gpu = registry_lock(cut->request.key, &stream);
    if (!cut->gpu)
        return false;
    struct forecasts *forecasts = &cut->gpu->meter.forecasts;
    const struct forecast *forecast = forecast_find(forecasts, work);
    bool is_timed = forecast && forecast->samples;
    int64_t whole_ns = is_timed ? forecast->peak_ns : 0;
    double resident =
        BREVITY_RESIDENT_THREADS * multiprocessors_of_device(cut->gpu->device.ordinal);
    double foreseen_ns = is_timed ? 0 : forecast_by_size(forecasts, work, resident);
    bool is_foreseen = foreseen_ns >= PIECES_WORTH_CUTTING_NS;
    double expected_ns = kernel->ns_per_thread * (double)work->threads;
    bool seems_short = expected_ns < PIECES_WORTH_CUTTING_NS;
    if (is_foreseen && expected_ns > 0 && seems_short &&
        forecast_take_latest(forecasts, work, PIECES_WORTH_CUTTING_NS))
        whole_ns = (int64_t)foreseen_ns;
    lock_release(&cut->gpu->lock);
    bool ran_long = may_turn_slow(kernel, (double)work->threads, expected_ns, whole_ns) ||
                    max64(whole_ns, work->expected_ns) >= PIECES_WORTH_CUTTING_NS;
    if (ran_long && seems_short)
        kernel->ns_per_thread = 0; /* its arguments have changed its speed */
    cut->expected_ns =
        expected_ns > 0 && !(ran_long && seems_short)
            ? expected_ns
            : (double)max64(max64(whole_ns, work->expected_ns), (int64_t)foreseen_ns);
    if (ran_long || expected_ns >= cutter_long_ns())
        return true;
    if (expected_ns > 0 || is_foreseen)
        return expected_ns == 0;
    return !kernel->is_librarys &&
           (work->is_graph || !brevity_is_sure(kernel, work->threads, cut->gpu->device.ordinal));
}

/* Beside a busy program the driver itself divides such a launch, and each cut costs a capped job a
 * turn. */
static bool is_divided_anyway(const struct cut *cut)
{
    struct gpu *gpu = cut->gpu;
    if (process_settings->yield || process_settings->slice_all ||
        cut->expected_ns < PIECES_WORTH_CUTTING_NS || cut->expected_ns > FEW_TURNS_NS)
        return false;
    lock_take(&gpu->lock);
    bool is_divided = gpu->pacer.budget.duty < SHARE_ALL &&
                      time_slices_are_shared(&gpu->meter.time_slices, os_now());
    lock_release(&gpu->lock);
    return is_divided;
}

/* Feeding pieces keeps the thread. If other GPUs need it, gates pace the pieces instead, and with
 * no cap there are none. Nor are there for a launch that is not lengthy. But to step aside for
 * another program comes first. */
static enum refusal_kind plan_feeding(struct cut *cut)
{
    struct request *request = &cut->request;
    struct stream *stream;
    struct gpu *gpu = registry_lock(request->key, &stream);
    if (!gpu)
        return REFUSAL_LAUNCH_OPTION;
    int64_t now = os_now();
    gpu_visit_if_due(gpu, now);
    bool has_stalled = stream_is_stalled(stream);
    bool is_crowded = stream->launches >= PIECES_FOR_THE_REST / 2;
    request->steps_aside = pacer_steps_aside(&gpu->pacer, now);
    request->is_hurried =
        !request->steps_aside && other_gpus_waiting(gpu->device.ordinal, INT64_MAX, now);
    bool has_cap = gpu->pacer.budget.duty < SHARE_ALL;
    lock_release(&gpu->lock);
    /* More pieces could fill the driver's queue, and block a thread that is waited for. */
    if (has_stalled && is_crowded)
        return REFUSAL_BACKED_UP;
    bool is_moderate =
        cut->expected_ns >= PIECES_WORTH_CUTTING_NS && cut->expected_ns < PACER_LENGTHY_NS;
    return request->is_hurried && (is_crowded || !has_cap || is_moderate) ? REFUSAL_OTHER_GPUS
                                                                          : REFUSAL_NONE;
}

/* Loading waits for every running kernel, and one may be waiting for this launch to return. */
static bool may_load(const struct request *request)
{
    const struct cut *cut = (const struct cut *)request;
    return wait_for_other_streams(request->key) &&
           wait_for_pieces(request->key, 0, 0, cut_patience_ns(request->is_hurried)) ==
               PIECES_HAVE_ROOM &&
           !kernels_has_ended(&cut->pin);
}

static const char *find_kernel(struct cut *cut)
{
    struct request *request = &cut->request;
    const struct launch *launch = request->launch;
    CUcontext current;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || !current)
        return reason_for(REFUSAL_LAUNCH_OPTION);
    struct kernel *kernel = request->kernel =
        launch->work.is_graph ? kernels_pin_graph(&cut->pin, launch->work.code)
                              : kernels_pin(&cut->pin, launch->work.code, current);
    const char *refusal = kernel ? kernel->refusal : reason_for(REFUSAL_NO_MEMORY);
    if (refusal)
        return refusal;
    if (driver_may_be_capturing(launch->stream))
        return reason_for(REFUSAL_GRAPH);
    if (stream_key_of(launch->stream, &request->key) != CUDA_SUCCESS ||
        request->key.context != current)
        return reason_for(REFUSAL_LAUNCH_OPTION);
    return NULL;
}

/* Moves on to the next cutter that is turned on and takes launches of this form. */
static bool find_cutter(const struct cutter *const **cutters, const struct launch *launch,
                        const char **refusal)
{
    for (; **cutters; ++*cutters) {
        if (!(process_settings->cutters & 1U << (**cutters)->kind))
            continue;
        const char *own = (**cutters)->check(launch);
        if (!own)
            return true;
        *refusal = *refusal ?: own;
    }
    return false;
}

static const char *open_job(struct cut *cut)
{
    const struct request *request = &cut->request;
    const struct cutter *cutter = cut->cutter;
    cut->shape = (struct shape){0};
    const char *refusal = request->kernel->by_cutter[cutter->kind].refusal;
    if (!refusal && request->is_hurried && cutter->needs_watching)
        refusal = reason_for(REFUSAL_OTHER_GPUS);
    refusal = refusal ?: cutter->open(request, &cut->job, &cut->shape);
    if (!cut->job || !request->is_hurried || !cut->shape.may_wait)
        return refusal;
    /* Nobody would notice a piece that overstays. */
    cutter->close(cut->job, request->key.handle, !cut->pin.kernel);
    cut->job = NULL;
    return reason_for(REFUSAL_OTHER_GPUS);
}

/* The first cutter to refuse gives the reason, unless it only lacks PTX or a loop. None, and no
 * job, means that the launch is short. */
static const char *open_cut(struct cut *cut, const struct cutter *const *cutters)
{
    struct request *request = &cut->request;
    const struct launch *launch = request->launch;
    const char *refusal = NULL;
    if (!find_cutter(&cutters, launch, &refusal))
        return refusal ?: launch->work.why_whole;
    const char *for_all = find_kernel(cut);
    if (for_all)
        return for_all;
    struct kernel *kernel = request->kernel;
    if ((*cutters)->may_have_grown && (*cutters)->may_have_grown(launch, kernel))
        kernel->ns_per_thread = 0;
    if (!may_be_long(cut) || is_divided_anyway(cut))
        return NULL;
    for_all = reason_for(plan_feeding(cut));
    if (for_all)
        return for_all;
    request->multiprocessors =
        multiprocessors_in_use(cut->gpu->device.ordinal, process_settings->sms);
    for (; !cut->job && cut->pin.kernel && find_cutter(&cutters, launch, &refusal); cutters++) {
        cut->cutter = *cutters;
        const char *own = open_job(cut);
        bool gives_way =
            refusal == reason_for(REFUSAL_NO_PTX) || reason_is(refusal, REFUSAL_NO_LOOP);
        refusal = own && gives_way ? own : refusal ?: own;
    }
    return refusal;
}

static void close_cut(void *argument)
{
    struct cut *cut = argument;
    if (cut->job)
        cut->cutter->close(cut->job, cut->request.key.handle, kernels_has_ended(&cut->pin));
    kernels_unpin(&cut->pin);
}

/* The original's forecast is dropped, as it is not timed again while it is being cut. */
static void report(const struct cut *cut)
{
    const struct work *work = &cut->request.launch->work;
    enum cutter_kind kind = cut->cutter->kind;
    atomic_bool *has_divided = &cut->pin.kernel->by_cutter[kind].has_divided;
    bool is_new = cut->launched > 1 && !atomic_exchange(has_divided, true);
    lock_take(&cut->gpu->lock);
    forecast_forget(&cut->gpu->meter.forecasts, work);
    statistics_note_cut(&cut->gpu->statistics, gpu_name_work(work), cut->launched, kind, is_new);
    lock_release(&cut->gpu->lock);
}

/* A program that times its first launch is not to see the making of a twin. */
static void hide_from_events(struct gpu *gpu, int64_t from_ns)
{
    int64_t now = os_now();
    if (!gpu || now - from_ns < NOTICEABLE_NS)
        return;
    lock_take(&gpu->lock);
    gpu_audit(gpu, now);
    meter_hide_from_events(&gpu->meter, from_ns, now);
    lock_release(&gpu->lock);
}

bool engine_cut(struct launch *launch, const struct cutter *const *cutters, CUresult *result)
{
    OS_KEEP_ERRNO;
    struct cut cut = {.request = {launch, .may_load = may_load}};
    jump_guard guard;
    launch->key.context = NULL; /* what follows may take long */
    thread_guard_jumps(&guard, close_cut, &cut);
    int64_t from_ns = os_now();
    launch->work.why_whole = open_cut(&cut, cutters);
    hide_from_events(cut.gpu, from_ns);
    if (cut.job && cut.pin.kernel) {
        if (cut.cutter->may_have_grown)
            cut.pin.kernel->watcher = cut.cutter;
        kernels_note_cut(cut.pin.kernel);
        *result = cut_run(&cut);
        launch->work.why_whole = reason_for(cut.feeder ? REFUSAL_TWIN_FAILED : REFUSAL_STREAM_BUSY);
        if (cut.launched && !kernels_has_ended(&cut.pin))
            report(&cut);
    }
    thread_end_guard(&guard, true);
    launch->ran_in_pieces = cut.launched > 0;
    return launch->ran_in_pieces;
}

static void await_cuts(struct place *place, const struct launch *launch)
{
    OS_KEEP_ERRNO;
    struct stream_key key;
    if (launch->key.context)
        stream_order_enter_launch(place, launch->key);
    else if (stream_key_of(launch->stream, &key) == CUDA_SUCCESS)
        stream_order_enter(place, key, PLACE_FOR_LAUNCH);
}

CUresult engine_launch(struct launch *launch, const struct cutter *const *cutters)
{
    CUresult result = CUDA_SUCCESS;
    if (cutters && engine_cut(launch, cutters, &result))
        return result;
    struct place place = {0};
    await_cuts(&place, launch);
    result = launch_run(launch);
    stream_order_leave(&place);
    return result;
}
