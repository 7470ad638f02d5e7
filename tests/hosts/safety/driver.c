/* Checks on the simulated driver itself, since every other verdict rests on it. */
#include "tests/hosts/safety/safety.h"

#define KERNEL_NS (100 * SIM_US)

static double overread_us(CUfunction kernel, int64_t ns)
{
    CUevent start = host_event(), end = host_event();
    float ms;
    CHECK(cuEventRecord(start, NULL));
    CHECK(host_launch(kernel, NULL, ns));
    CHECK(cuEventRecord(end, NULL));
    REQUIRE(cuEventElapsedTime(&ms, start, end) == CUDA_ERROR_NOT_READY);
    CHECK(cuEventSynchronize(end));
    CHECK(cuEventElapsedTime(&ms, start, end));
    return ((double)ms * SIM_MS - (double)ns) / SIM_US;
}

static int launches_before_blocking(CUfunction kernel)
{
    int launches = 0;
    for (int64_t start_ns = sim_now_ns(); host_ms_since(start_ns) < 50; launches++)
        CHECK(host_launch(kernel, NULL, 100 * SIM_MS));
    CHECK(cuCtxSynchronize());
    return launches - 1;
}

static double ms_for_two(CUfunction kernel, CUstream first, CUstream second)
{
    int64_t start_ns = sim_now_ns();
    CHECK(host_launch(kernel, first, 10 * SIM_MS));
    CHECK(host_launch(kernel, second, 10 * SIM_MS));
    CHECK(cuCtxSynchronize());
    return host_ms_since(start_ns);
}

void measure_driver(const char *variant)
{
    (void)variant;
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    printf("first_us=%.2f\n", overread_us(kernel, 0));
    printf("idle_us=%.2f\n", overread_us(kernel, KERNEL_NS));
    CHECK(host_launch(kernel, NULL, KERNEL_NS));
    printf("busy_us=%.2f\n", overread_us(kernel, KERNEL_NS));
    printf("depth=%d\n", launches_before_blocking(kernel));

    sim_restart_truth();
    printf("blocking_ms=%.2f\n", ms_for_two(kernel, host_stream(CU_STREAM_DEFAULT), NULL));
    printf("non_blocking_ms=%.2f\n", ms_for_two(kernel, host_stream(CU_STREAM_NON_BLOCKING), NULL));
    sim_host_work(30 * SIM_MS);
}

static void query_event(int index, void *event)
{
    (void)index;
    REQUIRE(cuEventQuery(event) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void misuse_driver(const char *variant)
{
    host_open(0);
    CUevent event = host_event();
    CUstream stream = host_stream(CU_STREAM_DEFAULT);
    CUcontext other;
    CUgraph graph;
    if (strcmp(variant, "dead-event") == 0) {
        CHECK(cuDevicePrimaryCtxReset(0));
        host_open(0);
        REQUIRE(cuEventRecord(event, NULL) == CUDA_ERROR_INVALID_HANDLE);
        REQUIRE(host_event() == event);
    } else if (strcmp(variant, "other-context") == 0) {
        CHECK(cuCtxCreate_v2(&other, 0, 0));
        REQUIRE(cuEventRecord(event, NULL) == CUDA_ERROR_INVALID_HANDLE);
    } else {
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        if (strcmp(variant, "query-in-capture") == 0)
            sim_run_threads(1, query_event, event);
        else
            REQUIRE(cuEventRecord(event, NULL) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        REQUIRE(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    }
}
