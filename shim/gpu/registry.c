#include "shim/gpu/registry.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/parse.h"
#include "shim/driver/multiprocessors.h"
#include "shim/process/process.h"
#include "shim/process/state_file.h"
#include "shim/shared/keys.h"

/* A slot is set once, which publishes the finished GPU. */
static struct gpu *_Atomic gpus[MAX_DEVICES];

/* Threads mostly stay with one GPU, which spares asking the driver for a context's device. */
static THREAD_LOCAL struct gpu *last_used;

struct gpu *registry_at(int ordinal)
{
    return settings_cover_device(ordinal) ? gpus[ordinal] : NULL;
}

struct gpu *registry_next(const struct gpu *gpu)
{
    for (int ordinal = gpu ? gpu->device.ordinal + 1 : 0; ordinal < MAX_DEVICES; ordinal++)
        if (gpus[ordinal])
            return gpus[ordinal];
    return NULL;
}

static struct device identify(int ordinal, share_t sms)
{
    struct device device = {.ordinal = ordinal};
    if (sms) {
        device.multiprocessors = multiprocessors_in_use(ordinal, sms);
        device.all_multiprocessors = multiprocessors_of_device(ordinal);
    }
    CUuuid uuid;
    CUresult result = driver.cuDeviceGetUuid_v2(&uuid, ordinal);
    if (result != CUDA_SUCCESS) {
        log_warn_once("cannot identify GPU %d (CUDA error %d); capping this process on its own",
                      ordinal, (int)result);
        return device;
    }
    memcpy(device.uuid, uuid.bytes, sizeof(uuid.bytes));
    device.key = keys_gpu(device.uuid);
    return device;
}

static void assemble(struct gpu *gpu, int ordinal, const struct settings *settings)
{
    gpu->statistics.started_ns = os_now();
    gpu->device = identify(ordinal, settings->sms);
    gpu->lock = (struct lock){LOCK_OF_RANK(LOCK_GPU)};
    gpu->meter.lock = &gpu->lock;
    gpu->meter.launches_block = parse_is_word(getenv("CUDA_LAUNCH_BLOCKING") ?: "", "1");
    gpu->limits.settings = settings;
    caps_follow_settings(&gpu->limits.caps, settings, keys_self(), ordinal);
    row_init(&gpu->row, &gpu->device);
    row_describe(&gpu->row, &gpu->limits);
    gpu->pacer = (struct pacer){&gpu->meter, &gpu->limits, .round_robin.row = &gpu->row};
    budget_init(&gpu->pacer.budget, settings->burst_ns, gpu->statistics.started_ns);
    gpu->gates.lock = (struct lock){LOCK_OF_RANK(LOCK_TABLE)};
    gpu->gates.visit = gpu_visit_for_keeper;
    gpu->gates.gpu = gpu;
    budget_init(&gpu->gates.budget, 0, gpu->statistics.started_ns);
    gpu->thermostat = (struct thermostat){.device = &gpu->device, .meter = &gpu->meter};
}

static struct gpu *make_gpu(int ordinal)
{
    OS_NO_CANCEL;
    struct gpu *gpu = settings_cover_device(ordinal) ? calloc(1, sizeof(*gpu)) : NULL;
    if (!gpu) {
        log_warn_once("no room to meter GPU %d (at most %d are); running without a cap on it",
                      ordinal, MAX_DEVICES);
        return NULL;
    }
    assemble(gpu, ordinal, process_settings);
    if (gpu->device.key)
        state_file_get();
    meter_hide_from_events(&gpu->meter, gpu->statistics.started_ns, os_now());

    /* Only the winner of a race may take over debts, and nobody may use the GPU before it has. */
    struct gpu *winner = NULL;
    lock_take(&gpu->lock);
    bool won = atomic_compare_exchange_strong(&gpus[ordinal], &winner, gpu);
    if (won)
        budget_debit(&gpu->pacer.budget,
                     row_inherit_debt(&gpu->row, &gpu->limits, gpu->statistics.started_ns));
    lock_release(&gpu->lock);
    if (won)
        return gpu;
    free(gpu);
    return winner;
}

static struct gpu *find_and_lock(struct stream_key key, struct stream **stream, bool make)
{
    struct gpu *gpu = last_used;
    if (gpu) {
        lock_take(&gpu->lock);
        *stream = meter_find_stream(&gpu->meter, key);
        if (*stream || meter_find_context(&gpu->meter, key.context))
            return gpu;
        lock_release(&gpu->lock);
    }

    CUdevice device;
    CUresult result = driver_device_of(key.context, &device);
    if (result != CUDA_SUCCESS) {
        /* A destroyed context is the program's error, which its own call will report. */
        if (make && result != CUDA_ERROR_CONTEXT_IS_DESTROYED)
            driver_complain("cuCtxGetDevice", result);
        return NULL;
    }
    gpu = registry_at(device);
    if (!gpu && make)
        gpu = make_gpu(device);
    if (gpu) {
        last_used = gpu;
        lock_take(&gpu->lock);
        *stream = meter_find_stream(&gpu->meter, key);
    }
    return gpu;
}

struct gpu *registry_lock_known(struct stream_key key, struct stream **stream)
{
    return find_and_lock(key, stream, false);
}

struct gpu *registry_lock(struct stream_key key, struct stream **stream)
{
    struct gpu *gpu = find_and_lock(key, stream, true);
    if (!gpu)
        return NULL;
    if (!*stream && !gpu->meter.teardowns)
        *stream = meter_make_stream(&gpu->meter, key);
    if (*stream && !gpu->meter.teardowns)
        return gpu;
    lock_release(&gpu->lock);
    return NULL;
}
