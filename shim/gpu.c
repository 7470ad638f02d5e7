#include "shim/gpu.h"

#include <stdlib.h>

#include "shim/driver/driver.h"
#include "shim/os.h"
#include "shim/parse.h"
#include "shim/process.h"
#include "shim/slice/twin.h"
#include "shim/sms.h"

/* Launches audit at most this often: asking after an event takes 70 ns. */
#define AUDIT_INTERVAL_NS (200 * US)

/* A slot is set once, which publishes the finished GPU. */
static struct gpu *_Atomic gpus[MAX_DEVICES];

/* Threads mostly stay with one GPU, which spares asking the driver for a context's device. */
static THREAD_LOCAL struct gpu *last_used;

struct gpu *gpu_at(int ordinal)
{
    return ordinal >= 0 && ordinal < MAX_DEVICES ? gpus[ordinal] : NULL;
}

struct gpu *gpu_next(const struct gpu *gpu)
{
    for (int ordinal = gpu ? gpu->ordinal + 1 : 0; ordinal < MAX_DEVICES; ordinal++)
        if (gpus[ordinal])
            return gpus[ordinal];
    return NULL;
}

static bool launches_block(void)
{
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return blocking && parse_is_word(blocking, "1");
}

static struct gpu *make_gpu(int ordinal)
{
    OS_NO_CANCEL;
    struct gpu *gpu = ordinal >= 0 && ordinal < MAX_DEVICES ? calloc(1, sizeof(*gpu)) : NULL;
    if (!gpu) {
        log_warn_once("no room to meter GPU %d (at most %d are); running without a cap on it",
                      ordinal, MAX_DEVICES);
        return NULL;
    }
    gpu->ordinal = ordinal;
    pthread_mutex_init(&gpu->lock, NULL);
    gpu->started_ns = os_now();
    gpu->meter.launches_block = launches_block();
    if (process_settings.sms) {
        gpu->multiprocessors = sms_in_use(ordinal);
        gpu->all_multiprocessors = sms_of_device(ordinal);
    }
    gpu->yielding.on = process_settings.yield;
    budget_init(&gpu->budget, process_settings.burst_ns, gpu->started_ns);

    /* Only the winner of a race may take a row, and nobody may use the GPU before it has. */
    struct gpu *winner = NULL;
    gpu_lock(gpu);
    bool won = atomic_compare_exchange_strong(&gpus[ordinal], &winner, gpu);
    if (won)
        sharing_join(gpu, gpu->started_ns);
    gpu_unlock(gpu);
    if (won)
        return gpu;
    free(gpu);
    return winner;
}

CUresult gpu_lane_key(CUstream stream, struct lane_key *key)
{
    *key = (struct lane_key){
        .stream = stream,
        .thread = stream == CU_STREAM_PER_THREAD ? process_thread_id() : 0,
    };
    CUresult result = driver_context_of(stream, &key->context);
    return result == CUDA_SUCCESS && !key->context ? CUDA_ERROR_INVALID_CONTEXT : result;
}

static struct gpu *lock_gpu_of(struct lane_key key, struct lane **lane, bool make)
{
    struct gpu *gpu = last_used;
    if (gpu) {
        gpu_lock(gpu);
        *lane = meter_find_lane(&gpu->meter, key);
        if (*lane || meter_find_context(&gpu->meter, key.context))
            return gpu;
        gpu_unlock(gpu);
    }

    CUdevice device;
    CUresult result = driver_device_of(key.context, &device);
    if (result != CUDA_SUCCESS) {
        /* A destroyed context is the program's error, which its own call will report. */
        if (make && result != CUDA_ERROR_CONTEXT_IS_DESTROYED)
            driver_complain("cuCtxGetDevice", result);
        return NULL;
    }
    gpu = gpu_at(device);
    if (!gpu && make)
        gpu = make_gpu(device);
    if (gpu) {
        last_used = gpu;
        gpu_lock(gpu);
        *lane = meter_find_lane(&gpu->meter, key);
    }
    return gpu;
}

struct gpu *gpu_lock_existing(struct lane_key key, struct lane **lane)
{
    return lock_gpu_of(key, lane, false);
}

struct gpu *gpu_lock_lane(struct lane_key key, struct lane **lane)
{
    struct gpu *gpu = lock_gpu_of(key, lane, true);
    if (!gpu)
        return NULL;
    if (!*lane && !gpu->teardowns)
        *lane = meter_make_lane(&gpu->meter, key);
    if (*lane && !gpu->teardowns)
        return gpu;
    gpu_unlock(gpu);
    return NULL;
}

/* A kernel whose forecast is gone may have been unloaded, and so cannot be asked for its name. */
static void report_long_ones(struct gpu *gpu)
{
    struct meter *meter = &gpu->meter;
    for (int i = 0; i < meter->long_count && process_settings.slice; i++) {
        const struct work *work = &meter->long_ones[i];
        if (!work->refusal || !forecast_find(&meter->forecasts, work))
            continue;
        struct refusal refusal = twin_refusal(work->code);
        if (refusal.kind != work->refusal)
            refusal = (struct refusal){.kind = work->refusal};
        report_refusal(&gpu->report, work->is_graph ? "a graph" : driver_kernel_name(work->code),
                       refusal);
    }
    meter->long_count = 0;
}

void gpu_audit(struct gpu *gpu, int64_t now)
{
    if (gpu->teardowns)
        return;
    int64_t unbilled_since_ns = meter_audit(&gpu->meter, now);
    budget_debit(&gpu->budget, gpu->meter.correction_ns);
    gpu->meter.correction_ns = 0;
    budget_trim(&gpu->budget, now, unbilled_since_ns);
    report_long_ones(gpu);
    if (gpu->yielding.on)
        yielding_observe(gpu);
    gpu->audit_due_ns = now + AUDIT_INTERVAL_NS;
}
