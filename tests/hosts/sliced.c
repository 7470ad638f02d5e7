/* Prints what a program can see of time slicing and of the coarse clock. */
#include "tests/sim/host.h"

#include <time.h>

static double timed_ms(CUfunction kernel, CUstream stream, int64_t ns)
{
    CUevent start = host_event(), end = host_event();
    CHECK(cuEventRecord(start, stream));
    CHECK(host_launch(kernel, stream, ns));
    CHECK(cuEventRecord(end, stream));
    CHECK(cuEventSynchronize(end));
    float ms;
    CHECK(cuEventElapsedTime(&ms, start, end));
    return ms;
}

static int64_t coarse_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * SIM_SECOND + now.tv_nsec;
}

static double coarse_step_ms(void)
{
    int64_t first_ns = coarse_ns();
    while (coarse_ns() == first_ns)
        sim_host_work(100 * SIM_US);
    return (double)(coarse_ns() - first_ns) / SIM_MS;
}

int main(void)
{
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    timed_ms(kernel, stream, 0);
    sim_start_foreign(
        &(struct sim_foreign){.cost_ns = SIM_MS, .start_ns = sim_now_ns(), .stop_ns = INT64_MAX});
    sim_host_work(SIM_MS);

    printf("long_ms=%.3f\n", timed_ms(kernel, stream, 20500 * SIM_US));
    int64_t start_ns = sim_now_ns();
    printf("short_ms=%.3f\n", timed_ms(kernel, stream, 2 * SIM_MS));
    printf("short_wall_ms=%.3f\n", host_ms_since(start_ns));
    printf("coarse_step_ms=%.3f\n", coarse_step_ms());
    return 0;
}
