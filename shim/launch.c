#include "shim/launch.h"

#include "shim/admission.h"
#include "shim/driver/driver.h"
#include "shim/express.h"
#include "shim/marks.h"
#include "shim/os.h"
#include "shim/turns.h"

THREAD_LOCAL struct watch watch;

/* False for a launch into a capture, which runs nothing, and when the driver will not say. Then
 * the launch is probably in error too, so we complain only if it succeeds. */
static bool find_lane_key(struct launch_call *call, CUstream stream, struct lane_key *key)
{
    CUstreamCaptureStatus status;
    call->failed_call = "cuStreamIsCapturing";
    call->failure = driver.cuStreamIsCapturing(stream, &status);
    if (call->failure != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE)
        return false;
    call->failed_call = "cuStreamGetCtx";
    call->failure = gpu_lane_key(stream, key);
    return call->failure == CUDA_SUCCESS;
}

static bool lane_survives(const struct launch_call *call)
{
    return call->lane->generation == call->generation;
}

/* Carries out the plan up to the launch, and cuts the plan down to what could be done. */
static void open_segment(struct launch_call *call)
{
    struct plan *plan = &call->plan;
    struct lane *lane = call->lane;
    if (plan->close_first || plan->open)
        plan->alone &= marks_record(call->gpu, lane, MARK_PLAIN);
    if (!lane->chained)
        *plan = (struct plan){.watched = false};
}

static void admit_and_enter(struct launch_call *call, CUstream stream, const struct work *work)
{
    struct lane_key key;
    struct admitted admitted;
    if (!find_lane_key(call, stream, &key) || !admission_wait(key, work, &admitted))
        return;

    struct gpu *gpu = call->gpu = admitted.gpu;
    struct lane *lane = call->lane = admitted.lane;
    int64_t now = admitted.now;
    call->generation = lane->generation;
    if (admitted.forecast.exempt) {
        call->plan = (struct plan){.watched = false};
        marks_seal(gpu, lane);
    } else {
        call->plan = meter_plan(&gpu->meter, lane, &admitted.forecast, gpu_metering_duty(gpu),
                                gpu_cap_binds(gpu, now), now);
        open_segment(call);
    }
    if (lane_survives(call)) {
        lane->submitting++;
        lane->launcher = process_thread_id();
        express_allow(gpu, lane, key.context, now);
        call->charge = gpu_enter(gpu, lane, work, &admitted.forecast, call->plan.watched, now);
        marks_settle_race(gpu, lane, key);
        if (2 * call->charge.debit_ns < call->charge.forecast_ns)
            budget_note_overlap(&gpu->budget, now);
        turns_extend(gpu, gpu->meter.until_ns, now);
        if (gpu->meter.until_ns > gpu->sharing.published_until_ns + 2 * SHARING_VISIT_NS)
            sharing_visit(gpu, true, now);
    } else {
        call->gpu = NULL;
    }
    call->cpu_time_ns = gpu->meter.launches_block ? os_cpu_time() : 0;
    gpu_unlock(gpu);
}

void launch_begin_the_long_way(struct launch_call *call, CUstream stream, const struct work *work)
{
    call->gpu = NULL;
    call->failure = CUDA_SUCCESS;
    if (process_mode == PROCESS_WATCHING && !watch_is_due())
        return;
    OS_KEEP_ERRNO;
    process_start();
    if (process_is_on() && work->code)
        admit_and_enter(call, stream, work);
}

void launch_claim_stream(struct launch_call *call, CUstream stream)
{
    OS_KEEP_ERRNO;
    struct lane_key key;
    if (gpu_lane_key(stream, &key) == CUDA_SUCCESS)
        call->claim = claim_beside_cuts(key);
}

void launch_take_detour(struct launch_call *call, CUstream stream,
                        const struct stream_argument *route)
{
    call->detour = sms_begin_detour(stream);
    if (!call->detour)
        return;
    call->route = *route;
    if (route->stream) {
        call->own_stream = *route->stream;
        *route->stream = sms_stream(call->detour);
    } else {
        call->own_config = *route->config;
        call->config = *call->own_config;
        call->config.hStream = sms_stream(call->detour);
        *route->config = &call->config;
    }
}

/* A launch may need more multiprocessors than we offer. It then runs unconfined. */
bool launch_leave_detour(struct launch_call *call, CUresult result)
{
    sms_end_detour(call->detour);
    call->detour = NULL;
    if (call->route.stream)
        *call->route.stream = call->own_stream;
    else
        *call->route.config = call->own_config;
    return result != CUDA_SUCCESS;
}

static void close_segment(struct launch_call *call, int64_t launched_ns)
{
    struct lane *lane = call->lane;
    bool last_of_the_overtaken = lane->open.overtaken && !lane->submitting;
    if (!(call->plan.close || last_of_the_overtaken) || !lane->open.launches || lane->recording)
        return;
    bool alone =
        call->plan.alone && lane->open.launches == 1 && !lane->open.mixed && !lane->submitting;
    lane->open.alone = alone;
    lane->open.in_call = true;
    if (alone && call->gpu->meter.launches_block)
        lane->open.spun_ns = os_cpu_time() - call->cpu_time_ns;
    else if (alone)
        lane->open.last_ns = launched_ns;
    if (marks_record(call->gpu, lane, MARK_PLAIN) && alone && meter_wants_calibration(lane))
        marks_record(call->gpu, lane, MARK_CALIBRATES);
}

void launch_end_the_long_way(struct launch_call *call, CUresult result)
{
    struct gpu *gpu = call->gpu;
    if (!gpu) {
        if (call->failure != CUDA_SUCCESS && result == CUDA_SUCCESS)
            driver_complain(call->failed_call, call->failure);
        return;
    }
    OS_KEEP_ERRNO;
    int64_t launched_ns = call->plan.alone ? os_now() : 0;
    gpu_lock(gpu);
    gpu->launches -= result != CUDA_SUCCESS;
    if (lane_survives(call)) {
        call->lane->submitting -= !call->express;
        if (result == CUDA_SUCCESS) {
            close_segment(call, launched_ns);
        } else {
            meter_withdraw(&gpu->meter, call->lane, call->charge, call->plan.watched);
            gpu->audit_due_ns = 0; /* which takes the refund */
        }
    }
    gpu_unlock(gpu);
}

void multi_launch_begin(struct multi_launch_call *call, const CUDA_LAUNCH_PARAMS *launches,
                        unsigned count)
{
    call->count = launches ? (unsigned)min64(count, LENGTH(call->each)) : 0;
    for (unsigned i = 0; i < call->count; i++)
        launch_begin(&call->each[i], CU_STREAM_LEGACY, launches[i].hStream,
                     launch_together(KERNEL_OF(launches[i].function, &launches[i])), NULL, NULL);
}

void multi_launch_end(struct multi_launch_call *call, CUresult result)
{
    for (unsigned i = 0; i < call->count; i++)
        launch_end(&call->each[i], result);
}
