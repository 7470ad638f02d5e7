/* Programs that know nothing of green contexts:  confined SCENARIO
 * Each prints how many multiprocessors it is told of, and how many its last kernel ran on. */
#include "tests/sim/grids.h"

#define KERNEL_NS (20 * SIM_MS)

/* The kernel must have ended, slowed in proportion, when the program's stream has. */
static int multiprocessors_on(CUstream stream)
{
    struct sim_record record = {0}, *pointer = &record;
    CUlaunchConfig config = grid_lasting(KERNEL_NS, stream);
    int64_t start_ns = sim_now_ns();
    CHECK(cuLaunchKernel(grid_kernel(GRID_PTX, GRID_KERNEL), config.gridDimX, 1, 1, GRID_THREADS, 1,
                         1, 0, stream, (void *[]){&(int64_t){GRID_WAVE_NS}, (void *)&pointer},
                         NULL));
    CHECK(cuStreamSynchronize(stream));
    REQUIRE(sim_now_ns() - start_ns >= KERNEL_NS * SIM_MULTIPROCESSORS / record.multiprocessors);
    grid_require_whole(&record, &config);
    return record.multiprocessors;
}

static int use_each_stream(void)
{
    host_open(0);
    int count = multiprocessors_on(NULL);
    REQUIRE(multiprocessors_on(CU_STREAM_PER_THREAD) == count);
    REQUIRE(multiprocessors_on(host_stream(CU_STREAM_NON_BLOCKING)) == count);
    return count;
}

static void require_current(CUcontext expected)
{
    CUcontext found;
    CHECK(cuCtxGetCurrent(&found));
    REQUIRE(found == expected);
}

static void use_in_new_thread(int index, void *count)
{
    (void)index;
    *(int *)count = use_each_stream();
}

static int compare_handles(void)
{
    CUcontext primary = host_open(0), found;
    require_current(primary);
    CHECK(cuStreamGetCtx(host_stream(CU_STREAM_DEFAULT), &found));
    REQUIRE(found == primary && host_open(0) == primary);
    CHECK(cuCtxSetCurrent(NULL));
    require_current(NULL);

    CHECK(cuCtxPushCurrent_v2(primary));
    require_current(primary);
    int count = multiprocessors_on(NULL), in_thread = 0;
    CHECK(cuCtxPopCurrent_v2(&found));
    REQUIRE(found == primary);
    sim_run_threads(1, use_in_new_thread, &in_thread);
    REQUIRE(in_thread == count);
    return count;
}

/* libcudart keeps its handle current across a reset, and only retains it again. */
static int reset_repeatedly(void)
{
    CUcontext primary = host_open(0), found;
    int count = multiprocessors_on(NULL);
    for (int round = 0; round < 10; round++) {
        CHECK(cuDevicePrimaryCtxReset(0));
        REQUIRE(sim_live_modules() == 0 && sim_live_green_contexts() == 0);
        require_current(primary);
        CHECK(cuDevicePrimaryCtxRetain(&found, 0));
        REQUIRE(found == primary && multiprocessors_on(NULL) == count);
    }
    return count;
}

/* A program that lets go of the GPU expects its memory and code to be freed. */
static int release_and_return(void)
{
    unsigned flags;
    int active;
    use_each_stream();
    CHECK(cuDevicePrimaryCtxRelease(0));
    CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    printf("active_after_release=%d\n", active);
    return use_each_stream();
}

/* Each kernel must wait for the copy before it, and the streams must still overlap. */
static int keep_stream_order(void)
{
    enum { STREAMS = 4 };
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    int64_t start_ns = sim_now_ns();
    for (int i = 0; i < STREAMS; i++) {
        CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
        CHECK(cuMemcpyAsync(1, 2, KERNEL_NS * SIM_COPY_BYTES_PER_NS, stream));
        CHECK(host_launch(kernel, stream, KERNEL_NS));
        CHECK(cuMemcpyAsync(1, 2, KERNEL_NS * SIM_COPY_BYTES_PER_NS, stream));
    }
    CHECK(cuCtxSynchronize());
    printf("steps=%.3f\n", (double)(sim_now_ns() - start_ns) / KERNEL_NS);
    return multiprocessors_on(NULL);
}

enum { THREADS = 2, LAUNCHES = 10 };

static void launch_on_default_stream(int index, void *kernel)
{
    (void)index;
    host_open(0);
    host_launch_many(LAUNCHES, kernel, NULL, KERNEL_NS);
}

static int share_a_stream(void)
{
    host_open(0);
    int64_t start_ns = sim_now_ns();
    sim_run_threads(THREADS, launch_on_default_stream, host_kernel("spin"));
    CHECK(cuCtxSynchronize());
    printf("time_each=%.3f\n",
           (double)(sim_now_ns() - start_ns) / (double)(KERNEL_NS * THREADS * LAUNCHES));
    return multiprocessors_on(NULL);
}

/* A stream joins a capture and is destroyed. Its handle goes to one that captures nothing. */
static int reuse_a_handle_during_a_capture(void)
{
    host_open(0);
    CUstream origin = host_stream(CU_STREAM_NON_BLOCKING);
    CUstream side = host_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = host_event();
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
    CHECK(cuEventRecord(event, origin));
    CHECK(cuStreamWaitEvent(side, event, 0));
    CHECK(host_launch(host_kernel("spin"), side, KERNEL_NS));
    CHECK(cuEventRecord(event, side));
    CHECK(cuStreamWaitEvent(origin, event, 0));
    CHECK(cuStreamDestroy_v2(side));
    REQUIRE(host_stream(CU_STREAM_NON_BLOCKING) == side);
    int count = multiprocessors_on(side);
    CHECK(cuStreamEndCapture(origin, &graph));
    return count;
}

/* It hangs if the second stream's kernel is queued behind the first's. */
static int reuse_a_busy_handle(void)
{
    host_open(0);
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    CHECK(host_launch(host_kernel(SIM_KERNEL_WAITS), stream, SIM_US));
    CHECK(cuStreamDestroy_v2(stream));
    REQUIRE(host_stream(CU_STREAM_NON_BLOCKING) == stream);
    CHECK(host_launch(host_kernel(SIM_KERNEL_RELEASES), stream, SIM_US));
    CHECK(cuCtxSynchronize());
    return multiprocessors_on(stream);
}

/* It hangs if any of them is queued behind the waiting kernel. */
static int use_many_streams(bool destroys)
{
    enum { STREAMS = 70 };
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CHECK(host_launch(host_kernel(SIM_KERNEL_WAITS), host_stream(CU_STREAM_NON_BLOCKING), SIM_US));
    for (int i = 0; i < STREAMS; i++) {
        CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
        CHECK(host_launch(kernel, stream, SIM_US));
        CHECK(cuStreamSynchronize(stream));
        if (destroys)
            CHECK(cuStreamDestroy_v2(stream));
    }
    sim_release_kernel();
    return multiprocessors_on(NULL);
}

static int use_passing_streams(void)
{
    int count = use_many_streams(true);
    REQUIRE(sim_calls("cuGreenCtxStreamCreate") == 2);
    return count;
}

static int use_lasting_streams(void)
{
    return use_many_streams(false);
}

/* The program's own green context keeps the primary one alive between its users. */
static int release_without_ending(void)
{
    CUgreenCtx green;
    CHECK(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    int count = 0;
    for (int round = 0; round < 200; round++) {
        host_open(0);
        count = multiprocessors_on(NULL);
        CHECK(cuDevicePrimaryCtxRelease(0));
    }
    printf("live_events=%d\n", sim_live_events());
    return count;
}

static int attach_memory(void)
{
    host_open(0);
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    CHECK(cuStreamAttachMemAsync(stream, 1, 0, CU_MEM_ATTACH_SINGLE));
    return multiprocessors_on(stream);
}

static int use_own_context(void)
{
    CUcontext context;
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    require_current(context);
    multiprocessors_on(NULL);
    return multiprocessors_on(NULL);
}

static const struct {
    const char *name;
    int (*run)(void);
} scenarios[] = {
    {"streams", use_each_stream},
    {"handles", compare_handles},
    {"reset", reset_repeatedly},
    {"release", release_and_return},
    {"own-context", use_own_context},
    {"order", keep_stream_order},
    {"one-stream", share_a_stream},
    {"reused-handle", reuse_a_handle_during_a_capture},
    {"survives", release_without_ending},
    {"attach", attach_memory},
    {"busy-handle", reuse_a_busy_handle},
    {"passing-streams", use_passing_streams},
    {"lasting-streams", use_lasting_streams},
};

int main(int argc, char **argv)
{
    int before, after;
    REQUIRE(argc == 2);
    CHECK(cuInit(0));
    CHECK(cuDeviceGetAttribute(&before, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    int used = ROW_NAMED(scenarios, argv[1])->run();
    CHECK(cuDeviceGetAttribute(&after, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    REQUIRE((before == after || after == SIM_MULTIPROCESSORS) && !sim_violations());
    printf("told=%d used=%d\n", after, used);
    return 0;
}
