/* Contexts, streams, modules and graphs that end with work in flight, and whose handles return. */
#include "tests/hosts/safety/safety.h"

#include <stdatomic.h>

enum { CONTEXT_ROUNDS = 30, OWN_EVENTS = 32, CHURN_ROUNDS = 200 };
#define KERNEL_NS (100 * SIM_US)

static CUgreenCtx green;
static CUfunction shared_kernel;

static CUcontext open_primary(void)
{
    return host_open(0);
}

static CUcontext open_created(void)
{
    CUcontext context;
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    return context;
}

static CUcontext open_green(void)
{
    CUcontext context;
    CHECK(cuGreenCtxCreate(&green, NULL, 0, 0));
    CHECK(cuCtxFromGreenCtx(&context, green));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

static CUresult end_green(CUcontext context)
{
    (void)context;
    return cuGreenCtxDestroy(green);
}

/* The green context is left as the primary one's last holder. */
static CUresult release_then_end_green(CUdevice device)
{
    CHECK(cuGreenCtxCreate(&green, NULL, device, 0));
    CHECK(cuDevicePrimaryCtxRelease_v2(device));
    return cuGreenCtxDestroy(green);
}

/* Our events get the handles that the shim's had in the last context. Their times change if it
 * records on a stale one. */
static void work_beside_own_events(void)
{
    CUevent events[OWN_EVENTS];
    float before_ms[OWN_EVENTS], after_ms;
    for (int i = 0; i < OWN_EVENTS; i++) {
        events[i] = host_event();
        CHECK(cuEventRecord(events[i], NULL));
        CHECK(cuEventSynchronize(events[i]));
        CHECK(cuEventElapsedTime(&before_ms[i], events[0], events[i]));
    }
    CUfunction kernel = host_kernel("spin");
    host_launch_many(101, kernel, NULL, KERNEL_NS);
    host_launch_many(101, kernel, CU_STREAM_PER_THREAD, KERNEL_NS);
    host_launch_many(101, kernel, host_stream(CU_STREAM_NON_BLOCKING), KERNEL_NS);
    for (int i = 0; i < OWN_EVENTS; i++) {
        CHECK(cuEventElapsedTime(&after_ms, events[0], events[i]));
        REQUIRE(after_ms == before_ms[i]);
    }
}

void end_contexts(const char *variant)
{
    static const struct {
        const char *name;
        CUcontext (*open)(void);
        CUresult (*end_device)(CUdevice);
        CUresult (*end_context)(CUcontext);
    } ways[] = {
        {"reset", open_primary, .end_device = cuDevicePrimaryCtxReset},
        {"reset_v2", open_primary, .end_device = cuDevicePrimaryCtxReset_v2},
        {"release", open_primary, .end_device = cuDevicePrimaryCtxRelease},
        {"release_v2", open_primary, .end_device = cuDevicePrimaryCtxRelease_v2},
        {"destroy", open_created, .end_context = cuCtxDestroy},
        {"destroy_v2", open_created, .end_context = cuCtxDestroy_v2},
        {"detach", open_created, .end_context = cuCtxDetach},
        {"green", open_green, .end_context = end_green},
        {"green-holds-last", open_primary, .end_device = release_then_end_green},
    };
    __auto_type way = ROW_NAMED(ways, variant);
    for (int round = 0; round < CONTEXT_ROUNDS; round++) {
        CUcontext context = way->open();
        work_beside_own_events();
        CHECK(way->end_device ? way->end_device(0) : way->end_context(context));
    }
}

/* A leak shows as more events at the end than a quarter of the way through. */
static void count_events_over(void (*round)(int number))
{
    shared_kernel = host_kernel("spin");
    for (int i = 0; i < CHURN_ROUNDS; i++) {
        round(i);
        if (i == CHURN_ROUNDS / 4)
            printf("early_events=%d\n", sim_live_events());
    }
    CHECK(cuCtxSynchronize());
}

static void retain_and_release(int round)
{
    (void)round;
    host_open(0);
    host_launch_many(31, shared_kernel, NULL, KERNEL_NS);
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

void share_primary_context(const char *variant)
{
    (void)variant;
    host_open(0);
    count_events_over(retain_and_release);
}

static atomic_bool launches_done;

static void launch_or_borrow(int index, void *unused)
{
    (void)unused;
    host_open(0);
    if (index) {
        for (CUcontext context; !launches_done; usleep(100)) {
            CHECK(cuDevicePrimaryCtxRetain(&context, 0));
            CHECK(cuDevicePrimaryCtxRelease_v2(0));
        }
        return;
    }
    CUfunction kernel = host_kernel("spin");
    for (int64_t from_ns = sim_now_ns(); host_ms_since(from_ns) < 1000;) {
        CHECK(host_launch(kernel, NULL, 5 * SIM_MS));
        CHECK(cuCtxSynchronize());
    }
    launches_done = true;
}

/* Workers retain and release the context for each request. Needs the real clock. */
void borrow_primary_context(const char *variant)
{
    (void)variant;
    sim_run_threads(5, launch_or_borrow, NULL);
}

static void use_primary_briefly(int index, void *unused)
{
    (void)unused;
    enum { ROUNDS = 1500 };
    unsigned short random[3] = {(unsigned short)index};
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "spin"));
    for (int round = 0; round < ROUNDS && !sim_violations(); round++) {
        host_open(0);
        host_launch_many(2, (CUfunction)kernel, NULL, 5 * SIM_US);
        CHECK(cuCtxSynchronize());
        CHECK(cuDevicePrimaryCtxRelease_v2(0));
        if (round % 4 == 0)
            usleep(nrand48(random) % 60);
    }
}

/* One thread's retain revives the context, under its old handle, just after the other's release has
 * killed its events. Needs the real clock. */
void race_release_and_retain(const char *variant)
{
    (void)variant;
    sim_run_threads(2, use_primary_briefly, NULL);
}

/* Whatever was learnt about a handle is wrong for its next owner. */
static int64_t length_in(int round)
{
    return round % 2 ? 10 * KERNEL_NS : KERNEL_NS / 10;
}

static void churn_stream(int round)
{
    CUstream stream = host_stream(round % 3 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    host_launch_many(31, shared_kernel, stream, KERNEL_NS);
    CHECK(round % 2 ? cuStreamDestroy_v2(stream) : cuStreamDestroy(stream));
}

static void churn_module(int round)
{
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, "image"));
    CHECK(cuModuleGetFunction(&kernel, module, "spin"));
    host_launch_many(31, kernel, NULL, length_in(round));
    CHECK(cuModuleUnload(module));
}

static void churn_library(int round)
{
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "spin"));
    host_launch_many(31, (CUfunction)kernel, NULL, length_in(round));
    CHECK(cuLibraryUnload(library));
}

static void churn_graph(int round)
{
    CUgraphExec exec = host_graph(3, shared_kernel, length_in(round));
    for (int i = 0; i < 11; i++)
        CHECK(cuGraphLaunch(exec, NULL));
    CHECK(cuGraphExecDestroy(exec));
}

static void launch_and_leave(int index, void *context)
{
    (void)index;
    CHECK(cuCtxSetCurrent(context));
    host_launch_many(31, shared_kernel, CU_STREAM_PER_THREAD, KERNEL_NS);
}

static void churn_thread(int round)
{
    (void)round;
    sim_run_threads(1, launch_and_leave, host_open(0));
}

void churn_objects(const char *variant)
{
    static const struct {
        const char *name;
        void (*round)(int);
    } kinds[] = {
        {"streams", churn_stream}, {"modules", churn_module}, {"libraries", churn_library},
        {"graphs", churn_graph},   {"threads", churn_thread},
    };
    host_open(0);
    count_events_over(ROW_NAMED(kinds, variant)->round);
}

/* A CUkernel runs in its stream's context, here on GPU 0 while GPU 1's context is current. */
void launch_in_other_context(const char *variant)
{
    (void)variant;
    CUlibrary library;
    CUkernel kernel;
    host_open(0);
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    CUcontext other = host_open(1), current;
    CHECK(cuLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "spin"));
    host_launch_many(5000, (CUfunction)kernel, stream, KERNEL_NS);
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuCtxGetCurrent(&current));
    REQUIRE(current == other);
}
