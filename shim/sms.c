#include "shim/sms.h"

#include <stdlib.h>

#include "shim/driver/driver.h"
#include "shim/gpu.h"
#include "shim/lifetime.h"

/* Each stream has a detour of its own, so that streams stay concurrent, up to this many. */
#define DETOURS 64

/* CUdevResource, with room for it to grow. */
struct resource {
    _Alignas(8) char header[96];
    unsigned count;
    char rest[156];
};

struct detour {
    CUstream green;
    CUevent out, back;
    struct lane_key from;
    bool orphaned; /* that stream has been destroyed */
    uint64_t used_at;
    atomic_int takers; /* raised under the lock; lowering it publishes the taker's calls */
};

static struct device {
    atomic_int total, count;
    atomic_bool failed;

    /* Guarded by the lock. */
    int detour_count;
    CUgreenCtx green;
    uint64_t uses;
    struct detour detours[DETOURS];
} devices[MAX_DEVICES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int sms_of_device(CUdevice device)
{
    int total = devices[device].total;
    if (!total && driver.cuDeviceGetAttribute(&total, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                              device) == CUDA_SUCCESS)
        devices[device].total = total;
    return total;
}

static bool succeeds(CUdevice device, const char *call, CUresult result)
{
    if (result != CUDA_SUCCESS && !atomic_exchange(&devices[device].failed, true))
        log_line(LOG_WARN,
                 "cannot confine GPU %d: %s failed with CUDA error %d; running on all of its "
                 "multiprocessors",
                 device, call, (int)result);
    return result == CUDA_SUCCESS;
}

#define SUCCEEDS(device, call, ...) succeeds(device, #call, driver.call(__VA_ARGS__))

static bool driver_has_green_contexts(void)
{
    if (driver.lacks[FOR_SMS])
        log_warn_once(SETTINGS_PREFIX
                      "SMS needs green contexts, which need a driver for CUDA 12.5 or later; "
                      "running on all multiprocessors");
    return !driver.lacks[FOR_SMS];
}

/* The driver rounds a count up to what the card allows. We want the nearest. False for all. */
static bool choose(CUdevice device, struct resource *part)
{
    struct resource all = {0};
    if (devices[device].failed || !driver_has_green_contexts() ||
        !SUCCEEDS(device, cuDeviceGetDevResource, device, (CUdevResource *)&all,
                  CU_DEV_RESOURCE_TYPE_SM))
        return false;
    int64_t wanted = (int64_t)all.count * process_settings.sms; /* in millionths */
    *part = all;
    struct resource tried = {0};
    for (unsigned least = 1; least < all.count && tried.count * (int64_t)SHARE_ALL < wanted;
         least = tried.count + 1) {
        unsigned groups = 1;
        CUresult result = driver.cuDevSmResourceSplitByCount(
            (CUdevResource *)&tried, &groups, (const CUdevResource *)&all, NULL, 0, least);
        if (least == 1 && !succeeds(device, "cuDevSmResourceSplitByCount", result))
            return false;
        if (result != CUDA_SUCCESS || groups != 1 || tried.count < least)
            break;
        if (llabs(tried.count * (int64_t)SHARE_ALL - wanted) <
            llabs(part->count * (int64_t)SHARE_ALL - wanted))
            *part = tried;
    }
    devices[device].count = (int)part->count;
    return part->count < all.count;
}

int sms_in_use(CUdevice device)
{
    struct resource part;
    if (process_settings.sms && !devices[device].count)
        choose(device, &part);
    int count = devices[device].count;
    return count && !devices[device].failed ? count : sms_of_device(device);
}

static bool make_green(CUdevice device)
{
    struct resource part;
    CUdevResourceDesc description;
    return devices[device].green ||
           (choose(device, &part) &&
            SUCCEEDS(device, cuDevResourceGenerateDesc, &description, (CUdevResource *)&part, 1) &&
            SUCCEEDS(device, cuGreenCtxCreate, &devices[device].green, description, device,
                     CU_GREEN_CTX_DEFAULT_STREAM));
}

static struct detour *make_detour(CUdevice device, CUcontext primary)
{
    OS_NO_CANCEL;
    struct device *known = &devices[device];
    struct detour *detour = &known->detours[known->detour_count];
    struct relaxation relaxation = driver_relax_capture();
    bool made = make_green(device) &&
                SUCCEEDS(device, cuGreenCtxStreamCreate, &detour->green, known->green,
                         CU_STREAM_NON_BLOCKING, 0) &&
                succeeds(device, "cuEventCreate",
                         driver_create_event(primary, CU_EVENT_DISABLE_TIMING, &detour->out)) &&
                succeeds(device, "cuEventCreate",
                         driver_create_event(primary, CU_EVENT_DISABLE_TIMING, &detour->back));
    driver_restore_capture(relaxation);
    known->detour_count += made;
    return made ? detour : NULL;
}

static bool comes_from(const struct detour *detour, struct lane_key key)
{
    return !detour->orphaned && detour->from.stream == key.stream &&
           detour->from.thread == key.thread;
}

/* Outside relaxed mode, the question would destroy another thread's capture. */
static bool is_idle(const struct detour *detour)
{
    struct relaxation relaxation = driver_relax_capture();
    bool idle = relaxation.in_force && driver.cuStreamQuery(detour->green) == CUDA_SUCCESS;
    driver_restore_capture(relaxation);
    return idle;
}

enum spare { SPARE_ORPHAN, SPARE_IDLE, SPARE_ANY };

/* The least recently used of that kind. A kernel in a busy one may never end. Needs the lock. */
static struct detour *find_spare(struct device *known, enum spare kind)
{
    struct detour *oldest = NULL;
    for (struct detour *detour = known->detours; detour < known->detours + known->detour_count;
         detour++)
        if (!detour->takers && (kind != SPARE_ORPHAN || detour->orphaned) &&
            (!oldest || detour->used_at < oldest->used_at) &&
            !driver_may_be_capturing(detour->green) && (kind == SPARE_ANY || is_idle(detour)))
            oldest = detour;
    return oldest;
}

/* Threads that launch on one stream share its detour, or their kernels would overlap. They can
 * share the events too, as a later record stands for all the work that an earlier one did. A detour
 * stays in a capture even if its stream is destroyed, and we see no destruction before the first
 * launch outside one. Needs the lock. */
static struct detour *find_detour(CUdevice device, struct lane_key key)
{
    struct device *known = &devices[device];
    struct detour *end = known->detours + known->detour_count;
    for (struct detour *detour = known->detours; detour < end; detour++)
        if (comes_from(detour, key) &&
            (!driver_may_be_capturing(detour->green) || driver_may_be_capturing(key.stream)))
            return detour;
    struct detour *orphan = find_spare(known, SPARE_ORPHAN);
    if (orphan)
        return orphan;
    if (known->detour_count < DETOURS)
        return make_detour(device, key.context);
    return find_spare(known, SPARE_IDLE) ?: find_spare(known, SPARE_ANY);
}

static struct detour *take_detour(struct lane_key key)
{
    CUdevice device = lifetime_device_of_primary(key.context);
    if (device < 0) {
        if (driver_has_green_contexts())
            log_warn_once(
                "the program launches in a context of its own making, which " SETTINGS_PREFIX
                "SMS cannot confine; those kernels run on all multiprocessors");
        return NULL;
    }
    if (sms_in_use(device) == sms_of_device(device))
        return NULL;
    pthread_mutex_lock(&lock);
    struct detour *detour = find_detour(device, key);
    if (detour) {
        if (detour->takers++ == 0) /* other takers read it without the lock */
            detour->from = key;
        detour->orphaned = false;
        detour->used_at = ++devices[device].uses;
    }
    pthread_mutex_unlock(&lock);
    return detour;
}

/* If the stream refuses our event, it will refuse the launch too, and the program is told. */
struct detour *sms_begin_detour(CUstream stream)
{
    OS_KEEP_ERRNO;
    struct lane_key key;
    struct detour *detour = gpu_lane_key(stream, &key) == CUDA_SUCCESS ? take_detour(key) : NULL;
    if (!detour || (driver.cuEventRecord(detour->out, stream) == CUDA_SUCCESS &&
                    driver.cuStreamWaitEvent(detour->green, detour->out, 0) == CUDA_SUCCESS))
        return detour;
    detour->takers--;
    return NULL;
}

CUstream sms_stream(const struct detour *detour)
{
    return detour->green;
}

/* The program's next work must come after the kernel, even if that takes a wait on the host. */
void sms_end_detour(struct detour *detour)
{
    OS_KEEP_ERRNO;
    if (driver.cuEventRecord(detour->back, detour->green) != CUDA_SUCCESS ||
        driver.cuStreamWaitEvent(detour->from.stream, detour->back, 0) != CUDA_SUCCESS)
        driver.cuStreamSynchronize(detour->green);
    detour->takers--;
}

void sms_forget_stream(struct lane_key key)
{
    CUdevice device = sms_wanted() ? lifetime_device_of_primary(key.context) : -1;
    if (device < 0)
        return;
    struct device *known = &devices[device];
    pthread_mutex_lock(&lock);
    for (int i = 0; i < known->detour_count; i++)
        known->detours[i].orphaned |= comes_from(&known->detours[i], key);
    pthread_mutex_unlock(&lock);
}

void sms_abandon(CUdevice device)
{
    if (!sms_wanted() || device < 0 || device >= MAX_DEVICES)
        return;
    OS_NO_CANCEL;
    struct device *known = &devices[device];
    pthread_mutex_lock(&lock);
    while (known->detour_count) {
        const struct detour *detour = &known->detours[--known->detour_count];
        driver.cuEventDestroy_v2(detour->out);
        driver.cuEventDestroy_v2(detour->back);
        driver.cuStreamDestroy_v2(detour->green);
    }
    if (known->green)
        driver.cuGreenCtxDestroy(known->green);
    known->green = NULL;
    pthread_mutex_unlock(&lock);
}

void sms_end(const struct sms_call *call, CUresult result)
{
    OS_KEEP_ERRNO;
    if (call->count && result == CUDA_SUCCESS && sms_wanted() && call->device < MAX_DEVICES)
        *call->count = sms_in_use(call->device);
}

void sms_attach_end(const struct sms_attach_call *call, CUresult result)
{
    OS_KEEP_ERRNO;
    struct lane_key key;
    if (!call->stream || result != CUDA_SUCCESS || !sms_wanted() ||
        gpu_lane_key(call->stream, &key) != CUDA_SUCCESS)
        return;
    CUdevice device = lifetime_device_of_primary(key.context);
    int pages = 0;
    if (device < 0)
        return;
    driver.cuDeviceGetAttribute(&pages, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device);
    if (!pages && !atomic_exchange(&devices[device].failed, true))
        log_line(LOG_WARN,
                 "cannot confine GPU %d: the program ties managed memory to its own streams; "
                 "running on all of its multiprocessors",
                 device);
}
