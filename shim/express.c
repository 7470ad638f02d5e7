#include "shim/express.h"

#include "shim/driver/driver.h"
#include "shim/launch.h"
#include "shim/os.h"

#define ALLOWED_LAUNCHES 63

static THREAD_LOCAL struct {
    CUstream stream;
    CUcontext context;
    struct gpu *gpu;
    struct lane *lane;
    unsigned generation;
} latest;

void express_allow(struct gpu *gpu, struct lane *lane, CUcontext context, int64_t now)
{
    bool allowed = lane->burst && !gpu_cap_binds(gpu, now) && !gpu_is_alert(gpu, now);
    lane->express_launches = allowed ? ALLOWED_LAUNCHES : 0;
    if (lane->burst < lane->open_burst) /* the burst's last launch must go the long way */
        lane->express_launches = (unsigned)clamp64((int64_t)lane->open_burst - lane->burst - 2, 0,
                                                   lane->express_launches);
    lane->express_taken = 0;
    lane->express_ns = meter_segment_room(lane, gpu_metering_duty(gpu));
    latest.stream = allowed ? lane->stream : NULL;
    latest.context = context;
    latest.gpu = gpu;
    latest.lane = lane;
    latest.generation = lane->generation;
}

static bool is_latest_stream(CUstream stream)
{
    CUcontext current;
    if (stream != latest.stream)
        return false;
    if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        return true;
    return driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == latest.context;
}

static bool enter(struct launch_call *call, struct gpu *gpu, struct lane *lane,
                  const struct work *work)
{
    struct meter *meter = &gpu->meter;
    if (lane->generation != latest.generation || !lane->open.launches || !lane->express_launches ||
        !meter->until_sample)
        return false;
    const struct forecast *forecast = forecast_find(&meter->forecasts, work);
    if (!forecast || forecast->peak_ns > lane->express_ns || forecast->awaits || forecast->piece ||
        !forecast->samples ||
        (forecast_wants_timing(&meter->forecasts, forecast) &&
         ration_is_ready(&meter->samples, lane->launched_ns)))
        return false;

    meter->until_sample--;
    lane->express_launches--;
    lane->express_taken++;
    lane->express_ns -= forecast->peak_ns;
    call->plan = (struct plan){.watched = true};
    call->gpu = gpu;
    call->lane = lane;
    call->generation = lane->generation;
    call->charge = gpu_enter(gpu, lane, work, forecast, true, lane->launched_ns);
    return true;
}

bool express_enter(struct launch_call *call, CUstream stream, const struct work *work)
{
    if (!is_latest_stream(stream))
        return false;
    gpu_lock(latest.gpu);
    bool entered = enter(call, latest.gpu, latest.lane, work);
    gpu_unlock(latest.gpu);
    return entered;
}
