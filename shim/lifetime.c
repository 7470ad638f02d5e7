#include "shim/lifetime.h"

#include "shim/driver/driver.h"
#include "shim/launch.h"
#include "shim/marks.h"
#include "shim/os.h"
#include "shim/slice/catalog.h"
#include "shim/slice/twin.h"
#include "shim/sms.h"

/* They differ while a primary context is being retained, which may bring a dead one back to life
 * under its old handle. */
static atomic_uint retains_begun, retains_ended;

/* Bills what has finished, then keeps every thread away from the GPU's events. Needs the lock. */
static void begin_teardown(struct gpu *gpu)
{
    gpu_audit(gpu, os_now());
    gpu->teardowns++;
    marks_await_recorders(gpu, NULL);
}

static void drop_code_of(CUcontext context)
{
    if (process_settings.slice && context) {
        twin_forget_context(context, false);
        catalog_forget_context(context);
    }
}

static void drop_all_contexts(struct gpu *gpu, bool alive)
{
    while (gpu->meter.contexts)
        meter_drop_context(&gpu->meter, gpu->meter.contexts, alive);
}

static void drop_context(CUcontext handle)
{
    drop_code_of(handle);
    for (struct gpu *gpu = gpu_next(NULL); gpu; gpu = gpu_next(gpu)) {
        gpu_lock(gpu);
        if (meter_find_context(&gpu->meter, handle)) {
            begin_teardown(gpu);
            /* The lock was dropped meanwhile. If another teardown runs, events may be dead. */
            struct context *context = meter_find_context(&gpu->meter, handle);
            if (context)
                meter_drop_context(&gpu->meter, context, gpu->teardowns == 1);
            gpu->teardowns--;
        }
        gpu_unlock(gpu);
    }
}

/* The handle of each device's primary context, once the program has retained it. */
static _Atomic(CUcontext) primaries[MAX_DEVICES];
static atomic_int holders[MAX_DEVICES];
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;

static void drop_primary_code(CUdevice device)
{
    if (device >= 0 && device < MAX_DEVICES)
        drop_code_of(primaries[device]);
}

CUdevice lifetime_device_of_primary(CUcontext context)
{
    for (CUdevice device = 0; device < MAX_DEVICES; device++)
        if (primaries[device] == context)
            return device;
    return -1;
}

/* Of one graph, or of all code if NULL: the driver does not say which functions a module had. */
static void drop_forecasts(CUgraphExec graph)
{
    for (struct gpu *gpu = gpu_next(NULL); gpu; gpu = gpu_next(gpu)) {
        gpu_lock(gpu);
        gpu_audit(gpu, os_now());
        if (graph)
            forecast_forget(&gpu->meter.forecasts, GRAPH(graph));
        else
            forecast_forget_all(&gpu->meter.forecasts);
        gpu_unlock(gpu);
    }
}

/* We cannot tell which context is the primary one without retaining it, so all of the GPU's go.
 * Those that live on are simply met anew. */
static struct gpu *leave_primary(CUdevice device, bool surely_ends)
{
    struct gpu *gpu = gpu_at(device);
    if (gpu) {
        gpu_lock(gpu);
        begin_teardown(gpu);
        if (surely_ends)
            drop_all_contexts(gpu, gpu->teardowns == 1);
        gpu_unlock(gpu);
    }
    return gpu;
}

/* A green context holds its device's primary one, and may be the last to do so. */
static void leave_green(struct lifetime_call *call, CUgreenCtx green)
{
    CUcontext handle;
    if (!driver.cuCtxFromGreenCtx || driver.cuCtxFromGreenCtx(&handle, green) != CUDA_SUCCESS)
        return;
    drop_context(handle);
    call->releases = driver_device_of(handle, &call->device) == CUDA_SUCCESS;
    if (call->releases)
        call->gpu = leave_primary(call->device, false);
}

/* Twins and detours end with the primary context, and cannot be met anew as events are. So with
 * those, a retain must not revive it before we have seen it end. Releases go in turn in any case,
 * so that the one that we take for the last is the last to reach the driver. */
static void take_turn_at_primaries(struct lifetime_call *call, enum lifetime_event event)
{
    call->has_turn = (process_settings.slice || process_settings.sms) &&
                     (event >= LIFETIME_PRIMARY_RETAINED || event == LIFETIME_GREEN_CONTEXT_ENDS);
    call->has_turn |= event == LIFETIME_PRIMARY_RELEASED && gpu_at(call->device);
    if (call->has_turn) {
        call->cancel_state = os_disable_cancel();
        pthread_mutex_lock(&primaries_lock);
    }
}

/* Launches pass unmetered during a teardown, so a release that leaves a holder has none. */
static void begin_release(struct lifetime_call *call, CUdevice device)
{
    call->releases = true;
    int held = device >= 0 && device < MAX_DEVICES && holders[device] > 0 ? holders[device]-- : 0;
    if (held > 1)
        return;
    call->gpu = leave_primary(device, false);
    if (!held)
        return;
    if (process_settings.slice)
        twin_forget_context(primaries[device], true);
    /* Our green context holds the primary one too, and must not keep it alive. */
    sms_abandon(device);
}

void lifetime_begin(struct lifetime_call *call, enum lifetime_event event, void *handle,
                    CUdevice device)
{
    OS_KEEP_ERRNO;
    *call = (struct lifetime_call){.device = device, .retains_ended = retains_ended};
    process_start();
    if (!process_is_on())
        return;
    take_turn_at_primaries(call, event);
    switch (event) {
    case LIFETIME_DRIVER_STARTS:
        break;
    case LIFETIME_CONTEXT_ENDS:
        drop_context(handle);
        break;
    case LIFETIME_GREEN_CONTEXT_ENDS:
        leave_green(call, handle);
        break;
    case LIFETIME_CODE_ENDS:
        drop_forecasts(NULL);
        if (process_settings.slice && handle) {
            twin_forget_owner(handle);
            catalog_forget(handle);
        }
        break;
    case LIFETIME_GRAPH_ENDS:
        drop_forecasts(handle);
        break;
    case LIFETIME_PRIMARY_RETAINED:
        call->retained = handle;
        call->retains = true;
        retains_begun++;
        break;
    case LIFETIME_PRIMARY_RESETS:
        call->gpu = leave_primary(device, true);
        drop_primary_code(device);
        sms_abandon(device);
        break;
    case LIFETIME_PRIMARY_RELEASED:
        begin_release(call, device);
        break;
    }
}

static void end_retain(const struct lifetime_call *call, CUresult result)
{
    retains_ended++;
    if (result == CUDA_SUCCESS && call->device < MAX_DEVICES) {
        primaries[call->device] = *call->retained;
        holders[call->device]++;
    }
}

static bool is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;
    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

static void see_whether_primary_ended(const struct lifetime_call *call)
{
    struct gpu *gpu = call->releases ? gpu_at(call->device) : call->gpu;
    if (!gpu && !(call->releases && process_settings.slice))
        return;
    bool ended = !is_active(call->device);
    bool maybe_reborn = call->gpu && retains_begun != call->retains_ended;
    if (ended)
        drop_primary_code(call->device);
    if (!gpu)
        return;
    gpu_lock(gpu);
    if (ended || maybe_reborn)
        drop_all_contexts(gpu, false);
    gpu->teardowns -= call->gpu != NULL;
    gpu_unlock(gpu);
}

void lifetime_end(struct lifetime_call *call, CUresult result)
{
    OS_KEEP_ERRNO;
    if (call->retains)
        end_retain(call, result);
    see_whether_primary_ended(call);
    if (call->has_turn) {
        pthread_mutex_unlock(&primaries_lock);
        os_restore_cancel(&call->cancel_state);
    }
}
