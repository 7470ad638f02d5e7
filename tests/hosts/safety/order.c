/* Streams that a kernel holds up, beside others that must not be held up with them. */
#include "tests/hosts/safety/safety.h"

#include <stdatomic.h>

enum { ROUNDS = 20, SHORT_KERNELS = 3 };
#define SHORT_NS (10 * SIM_US)

static CUfunction kernel, waiter, releaser;
static CUstream first, second;

static void prepare(unsigned stream_flags)
{
    host_open(0);
    kernel = host_kernel("spin");
    waiter = host_kernel(SIM_KERNEL_WAITS);
    releaser = host_kernel(SIM_KERNEL_RELEASES);
    first = host_stream(stream_flags);
    second = host_stream(stream_flags);
}

static void launch_short_ones(int index, void *stream)
{
    (void)index;
    host_open(0);
    host_launch_many(SHORT_KERNELS, kernel, stream, SHORT_NS);
}

static void release_once_first_is_done(void)
{
    CHECK(cuStreamSynchronize(first));
    sim_release_kernel();
}

static void synchronise_beside_legacy(void)
{
    launch_short_ones(0, first);
    CHECK(host_launch(waiter, NULL, SHORT_NS));
    release_once_first_is_done();
}

static void synchronise_another_threads_work(void)
{
    sim_run_threads(1, launch_short_ones, first);
    CHECK(host_launch(waiter, NULL, SHORT_NS));
    release_once_first_is_done();
}

static void synchronise_beside_legacy_event(void)
{
    CUevent event = host_event();
    launch_short_ones(0, first);
    CHECK(host_launch(waiter, second, SHORT_NS));
    CHECK(cuEventRecord(event, NULL));
    release_once_first_is_done();
    CHECK(cuEventDestroy_v2(event));
}

static void poll_between_blocking_streams(void)
{
    launch_short_ones(0, NULL);
    CHECK(host_launch(waiter, first, SHORT_NS));
    REQUIRE(cuStreamQuery(first) == CUDA_ERROR_NOT_READY);
    CHECK(host_launch(releaser, second, SHORT_NS));
}

/* Each round hangs if an event joins the short kernels' stream after the waiter is launched. */
void order_implicitly(const char *variant)
{
    static const struct {
        const char *name;
        void (*round)(void);
    } ways[] = {
        {"synchronise", synchronise_beside_legacy},
        {"other-thread", synchronise_another_threads_work},
        {"event", synchronise_beside_legacy_event},
        {"poll", poll_between_blocking_streams},
    };
    prepare(CU_STREAM_DEFAULT);
    for (int round = 0; round < ROUNDS; round++) {
        ROW_NAMED(ways, variant)->round();
        CHECK(cuCtxSynchronize());
    }
}

static atomic_bool long_ones_done;

static void launch_long_or_legacy(int index, void *unused)
{
    (void)unused;
    host_open(0);
    if (index) {
        for (CUevent event = host_event(); !long_ones_done; sim_host_work(200 * SIM_US))
            CHECK(cuEventRecord(event, NULL));
        return;
    }
    for (int round = 0; round < 100; round++) {
        CHECK(host_launch(kernel, first, 5 * SIM_MS));
        CHECK(cuStreamSynchronize(first));
    }
    long_ones_done = true;
}

/* One thread's records often come while the other's launch is on its way to the driver. */
void race_legacy_stream(const char *variant)
{
    (void)variant;
    prepare(CU_STREAM_DEFAULT);
    sim_run_threads(2, launch_long_or_legacy, NULL);
}

void work_beside_parked_stream(const char *variant)
{
    (void)variant;
    enum { STEPS = 2000, KERNELS = 10, KERNEL_US = 200 };
    prepare(CU_STREAM_NON_BLOCKING);
    CHECK(host_launch(waiter, first, SHORT_NS));
    int64_t start_ns = sim_now_ns();
    for (int step = 0; step < STEPS; step++) {
        host_launch_many(KERNELS, kernel, second, KERNEL_US * SIM_US);
        CHECK(cuStreamSynchronize(second));
    }
    printf("speed=%.3f\n", STEPS * KERNELS * KERNEL_US / 1e3 / host_ms_since(start_ns));
    sim_release_kernel();
    CHECK(cuCtxSynchronize());
}
