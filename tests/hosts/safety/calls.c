/* What single calls return, and how long they take. */
#include "tests/hosts/safety/safety.h"

#include <errno.h>
#include <math.h>

/* Far more launches queue behind the spinning kernel than the shim would like to have in flight. */
void wait_for_release(const char *variant)
{
    enum { ROUNDS = 3, QUEUED = 100 };
    host_open(0);
    CUfunction kernel = host_kernel("spin"), waiter = host_kernel(SIM_KERNEL_WAITS),
               releaser = host_kernel(SIM_KERNEL_RELEASES);
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING),
             other = host_stream(CU_STREAM_NON_BLOCKING);
    int64_t start_ns = sim_now_ns();
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(host_launch(waiter, stream, 0));
        host_launch_many(QUEUED, kernel, stream, SIM_MS);
        if (strcmp(variant, "host") == 0)
            sim_release_kernel();
        else
            CHECK(host_launch(releaser, other, 0));
        CHECK(cuCtxSynchronize());
    }
    printf("work_ms=%d elapsed_ms=%.1f\n", ROUNDS * QUEUED, host_ms_since(start_ns));
}

/* Each stall makes the spinning kernel read longer, which must not lengthen the next stall. */
void release_after_host_work(const char *variant)
{
    (void)variant;
    enum { ROUNDS = 30, SETTLED = 5 };
    host_open(0);
    CUfunction kernel = host_kernel("spin"), waiter = host_kernel(SIM_KERNEL_WAITS);
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    double worst_ms[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start_ns = sim_now_ns();
        CHECK(host_launch(waiter, stream, 10 * SIM_US));
        CHECK(host_launch(kernel, stream, 10 * SIM_US));
        sim_host_work(3 * SIM_MS);
        sim_release_kernel();
        CHECK(cuCtxSynchronize());
        worst_ms[round >= SETTLED] = fmax(worst_ms[round >= SETTLED], host_ms_since(start_ns));
    }
    printf("worst_early_ms=%.1f worst_later_ms=%.1f\n", worst_ms[0], worst_ms[1]);
}

static void wait_by(const char *way)
{
    char byte;
    if (strcmp(way, "stream") == 0) {
        CHECK(cuStreamSynchronize(NULL));
    } else if (strcmp(way, "context") == 0) {
        CHECK(cuCtxSynchronize());
    } else if (strcmp(way, "context_v2") == 0) {
        CHECK(cuCtxSynchronize_v2(NULL));
    } else if (strcmp(way, "copy") == 0) {
        CHECK(cuMemcpyDtoH_v2(&byte, 1, sizeof byte));
    } else if (strcmp(way, "event") == 0) {
        CUevent event = host_event();
        CHECK(cuEventRecord(event, NULL));
        CHECK(cuEventSynchronize(event));
    } else {
        REQUIRE(strcmp(way, "query") == 0);
        while (cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY)
            sim_host_work(10 * SIM_US);
    }
}

void synchronise_in_debt(const char *variant)
{
    enum { KERNEL_MS = 20, ROUNDS = 5 };
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    double longest_ms = 0;
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(host_launch(kernel, NULL, KERNEL_MS * SIM_MS));
        int64_t start_ns = sim_now_ns();
        wait_by(variant);
        double waited_ms = host_ms_since(start_ns);
        if (waited_ms > longest_ms)
            longest_ms = waited_ms;
    }
    printf("late_ms=%.3f\n", longest_ms - KERNEL_MS);
}

/* The shim knows the kernel to be long, so billing the failures would cost seconds. */
void fail_launches(const char *variant)
{
    (void)variant;
    enum { FAILURES = 1000 };
    int64_t ns = 5 * SIM_MS;
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    host_launch_many(20, kernel, NULL, ns);
    CHECK(cuCtxSynchronize());
    sim_host_work(SIM_SECOND);

    int64_t start_ns = sim_now_ns();
    for (int i = 0; i < FAILURES; i++) {
        sim_fail("cuLaunchKernel", 1, CUDA_ERROR_OUT_OF_MEMORY);
        REQUIRE(host_launch(kernel, NULL, ns) == CUDA_ERROR_OUT_OF_MEMORY);
    }
    REQUIRE(cuLaunchKernel(kernel, 0, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&ns}, NULL) ==
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(host_launch(NULL, NULL, ns) == CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(cuLaunchKernelEx(NULL, kernel, NULL, NULL) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuLaunchCooperativeKernelMultiDevice(NULL, 1, 0) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE(cuGraphLaunch(NULL, NULL) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(host_launch(kernel, NULL, ns));
    printf("failures_ms=%.1f\n", host_ms_since(start_ns));

    CHECK(cuCtxSetCurrent(NULL));
    REQUIRE(host_launch(kernel, NULL, ns) == CUDA_ERROR_INVALID_CONTEXT);
}

void fault_kernel(const char *variant)
{
    (void)variant;
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    host_launch_many(50, kernel, NULL, 100 * SIM_US);
    CHECK(host_launch(host_kernel(SIM_KERNEL_FAULTS), NULL, 100 * SIM_US));
    REQUIRE(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
    for (int i = 0; i < 50; i++)
        REQUIRE(host_launch(kernel, NULL, 100 * SIM_US) == CUDA_ERROR_ILLEGAL_ADDRESS);

    CHECK(cuDevicePrimaryCtxReset_v2(0));
    host_open(0);
    sim_restart_truth();
    host_launch_many(5000, host_kernel("spin"), NULL, 100 * SIM_US);
    CHECK(cuCtxSynchronize());
}

void keep_errno(const char *variant)
{
    (void)variant;
    int changes = 0;
#define WATCH(call) (errno = EDOM, CHECK(call), changes += errno != EDOM)
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < 300; i++) {
        WATCH(host_launch(kernel, stream, 300 * SIM_US));
        if (i % 50 == 0)
            WATCH(cuStreamSynchronize(stream));
    }
    WATCH(cuStreamDestroy_v2(stream));
    WATCH(cuDevicePrimaryCtxReset_v2(0));
    printf("errno_changes=%d\n", changes);
}
