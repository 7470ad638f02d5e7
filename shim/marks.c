#include "shim/marks.h"

#include "shim/driver/driver.h"
#include "shim/os.h"
#include "shim/process.h"
#include "shim/stopwatch.h"

/* A record takes a microsecond, or blocks behind work that may be waiting for the caller. */
#define RECORDER_PATIENCE_NS (1 * SECOND)
#define RECORDER_POLL_NS (20 * US)

/* Each side raises its own count and then reads the other's. Sequential consistency ensures that
 * at least one of them sees the other. */
static atomic_int captures_starting;
static atomic_int legacy_recorders;

void marks_spare_legacy_stream(void)
{
    captures_starting++;
    struct stopwatch waited = {0};
    while (legacy_recorders && stopwatch_read(&waited) < RECORDER_PATIENCE_NS)
        os_sleep(RECORDER_POLL_NS);
}

void marks_resume_legacy_stream(void)
{
    captures_starting--;
}

/* An event recorded into a capture would become part of the program's graph. */
static CUresult record_unless_capturing(CUevent event, CUstream stream)
{
    CUresult result = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    bool legacy = stream == CU_STREAM_LEGACY;
    if (legacy)
        legacy_recorders++;
    if (!(legacy && captures_starting) && !driver_may_be_capturing(stream))
        result = driver.cuEventRecord(event, stream);
    if (legacy)
        legacy_recorders--;
    return result;
}

bool marks_record(struct gpu *gpu, struct lane *lane, enum mark_purpose purpose)
{
    if (lane->recording)
        return false;
    int64_t now = os_now();
    bool possible = !gpu->teardowns && lane->count < LANE_MARKS && now >= lane->context->retry_ns;
    CUevent event = possible ? context_take_event(lane->context) : NULL;
    if (!event) {
        meter_write_off(&gpu->meter, lane_take_open(lane));
        return false;
    }

    struct mark *mark = lane_push_mark(lane, event, now);
    mark->purpose = mark->segment.launches ? MARK_PLAIN : purpose;
    unsigned generation = lane->generation;
    CUstream stream = lane->stream;
    lane->recording = true;
    gpu->marks++;
    gpu_unlock(gpu);
    CUresult result = record_unless_capturing(event, stream);
    now = os_now();
    gpu_lock(gpu);
    if (lane->generation != generation)
        return false;
    lane->recording = false;
    if (result == CUDA_SUCCESS) {
        context_note_record(lane->context, now - mark->recorded_ns);
        mark->recorded_ns = now;
        return true;
    }

    if (result != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        context_fail(lane->context, "cuEventRecord", result);
    meter_write_off(&gpu->meter, lane_take_newest(lane).segment);
    meter_write_off(&gpu->meter, lane_take_open(lane));
    context_return_event(lane->context, event);
    return false;
}

static bool is_recording(const struct gpu *gpu, const struct lane *lane)
{
    if (lane)
        return lane->recording;
    for (int i = 0; i < gpu->meter.lane_count; i++)
        if (gpu->meter.lanes[i].recording)
            return true;
    return false;
}

void marks_await_recorders(struct gpu *gpu, const struct lane *lane)
{
    struct stopwatch waited = {0};
    while (is_recording(gpu, lane) && stopwatch_read(&waited) < RECORDER_PATIENCE_NS) {
        gpu_unlock(gpu);
        os_sleep(RECORDER_POLL_NS);
        gpu_lock(gpu);
    }
}

/* False if the lane has been retired meanwhile. */
static bool await_lane(struct gpu *gpu, const struct lane *lane)
{
    unsigned generation = lane->generation;
    marks_await_recorders(gpu, lane);
    return lane->generation == generation;
}

static void seal(struct gpu *gpu, struct lane *lane)
{
    unsigned generation = lane->generation;
    if (lane->open.launches && marks_record(gpu, lane, MARK_PLAIN))
        lane_mark(lane, lane->count - 1)->segment.may_lack = lane->open.stand_in;
    /* What another thread has launched meanwhile goes unaudited. */
    if (lane->generation == generation)
        meter_write_off(&gpu->meter, lane_take_open(lane));
}

void marks_seal(struct gpu *gpu, struct lane *lane)
{
    if (await_lane(gpu, lane))
        seal(gpu, lane);
}

void marks_seal_for_wait(struct gpu *gpu, struct lane *lane)
{
    if (!await_lane(gpu, lane))
        return;
    if (lane->submitting)
        lane->open.overtaken = lane->open.launches > 0;
    else
        seal(gpu, lane);
}

/* The handle of a default stream means that of the current context, and of the calling thread. */
static bool can_name(struct lane_key key)
{
    CUcontext current;
    if (key.stream != CU_STREAM_LEGACY && key.stream != CU_STREAM_PER_THREAD)
        return true;
    if (key.thread && key.thread != process_thread_id())
        return false;
    return driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == key.context;
}

/* With marks running out, an open segment is better than launches that go unwatched. */
static void close_if_own(struct gpu *gpu, struct lane *lane)
{
    if (lane->count >= LANE_MARKS - 8)
        return;
    /* A stand-in would only be followed by another, and a poll would never find the stream idle. */
    if (lane->submitting && !segment_has_real_launch(&lane->open))
        return;
    if (lane->open.launches && lane->launcher == process_thread_id() &&
        can_name(gpu->meter.keys[lane - gpu->meter.lanes]) && marks_record(gpu, lane, MARK_PLAIN))
        lane->chained = lane->open.launches > 0;
}

void marks_close_own(struct gpu *gpu, CUcontext context)
{
    for (int i = 0; i < gpu->meter.lane_count; i++)
        if (gpu->meter.keys[i].context == context)
            close_if_own(gpu, &gpu->meter.lanes[i]);
}

static void expect_a_wait(struct gpu *gpu, struct lane *lane)
{
    close_if_own(gpu, lane);
    lane->chained &= lane->open.launches > 0;
    lane->loaded = true;
}

static bool just_one_is_legacy(struct lane_key a, struct lane_key b)
{
    return a.context == b.context &&
           (a.stream == CU_STREAM_LEGACY) != (b.stream == CU_STREAM_LEGACY);
}

static bool is_blocking(CUstream stream)
{
    unsigned flags = 0;
    return stream == CU_STREAM_LEGACY || driver.cuStreamGetFlags(stream, &flags) != CUDA_SUCCESS ||
           !(flags & CU_STREAM_NON_BLOCKING);
}

/* For a blocking stream. Returns when the work that it waits for is forecast to end. */
static int64_t seal_awaited_lanes(struct gpu *gpu, struct lane_key key)
{
    int64_t until_ns = 0;
    for (int i = 0; i < gpu->meter.lane_count; i++) {
        struct lane_key other = gpu->meter.keys[i];
        struct lane *lane = &gpu->meter.lanes[i];
        if (!just_one_is_legacy(key, other) || !lane->blocking)
            continue;
        until_ns = max64(until_ns, lane->until_ns);
        if (!lane->open.launches)
            continue;
        if (lane->submitting) /* that launch may come after ours anyway, and will close it */
            lane->open.overtaken = true;
        else if (can_name(other))
            marks_seal(gpu, lane);
        else
            meter_write_off(&gpu->meter, lane_take_open(lane));
    }
    return until_ns;
}

/* A capturing stream queues nothing. */
void marks_seal_implied(struct gpu *gpu, struct lane_key key)
{
    if (!driver_may_be_capturing(key.stream) && is_blocking(key.stream))
        seal_awaited_lanes(gpu, key);
}

/* With no segment open, the handle may have passed to another stream. */
bool marks_order_launch(struct gpu *gpu, struct lane *lane, struct lane_key key)
{
    unsigned generation = lane->generation;
    if (!lane->open.launches)
        lane->blocking = is_blocking(key.stream);
    int64_t after_ns = lane->blocking ? seal_awaited_lanes(gpu, key) : 0;
    if (lane->generation != generation)
        return false;
    if (after_ns > lane->until_ns)
        lane->after_ns = max64(lane->after_ns, after_ns);
    return true;
}

void marks_settle_race(struct gpu *gpu, struct lane *lane, struct lane_key key)
{
    if (!lane->blocking || !lane->open.launches)
        return;
    for (int i = 0; i < gpu->meter.lane_count; i++) {
        const struct lane *other = &gpu->meter.lanes[i];
        if (just_one_is_legacy(key, gpu->meter.keys[i]) && other->blocking && other->open.launches)
            lane->open.overtaken = true;
    }
}

void marks_expect_implied_wait(struct gpu *gpu, struct lane_key key)
{
    for (int i = 0; i < gpu->meter.lane_count; i++)
        if (just_one_is_legacy(key, gpu->meter.keys[i]))
            expect_a_wait(gpu, &gpu->meter.lanes[i]);
}

void marks_expect_wait_on_all(struct gpu *gpu)
{
    for (int i = 0; i < gpu->meter.lane_count; i++)
        if (gpu->meter.lanes[i].context)
            expect_a_wait(gpu, &gpu->meter.lanes[i]);
}
