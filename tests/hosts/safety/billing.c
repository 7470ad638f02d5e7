/* Work whose true length is easy to misjudge. */
#include "tests/hosts/safety/safety.h"

#define SHORT_NS (10 * SIM_US)
#define LONG_NS (20 * SIM_MS)
#define FRAME_PERIOD_NS (SIM_SECOND / 60)

static void wait_by_copy(int64_t ns)
{
    char byte;
    (void)ns;
    CHECK(cuMemcpyDtoH_v2(&byte, 1, sizeof byte));
}

static void wait_by_polling(int64_t ns)
{
    (void)ns;
    while (cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY)
        sim_host_work(5 * SIM_US);
}

static void outlast_long_runs(int64_t ns)
{
    if (ns == LONG_NS)
        sim_host_work(LONG_NS + SIM_MS);
}

/* The host is away while the long run lasts, so that time could pass for an idle GPU. */
void hide_long_runs(const char *variant)
{
    static const struct {
        const char *name;
        void (*wait)(int64_t ns);
        int short_runs;
    } ways[] = {
        {"copy", wait_by_copy, 500},
        {"polling", wait_by_polling, 50},
        {"none", outlast_long_runs, 3},
    };
    __auto_type way = ROW_NAMED(ways, variant);
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    for (int64_t start_ns = sim_now_ns(); host_ms_since(start_ns) < 10000;) {
        for (int i = 0; i <= way->short_runs; i++) {
            int64_t ns = i == way->short_runs ? LONG_NS : SHORT_NS;
            CHECK(host_launch(kernel, NULL, ns));
            way->wait(ns);
        }
    }
    CHECK(cuCtxSynchronize());
}

/* Each 1 ms kernel waits for a 5 ms copy on the other stream. The variant names the kernels'. */
void wait_implicitly_for_copies(const char *variant)
{
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CUstream blocking = host_stream(CU_STREAM_DEFAULT);
    bool on_legacy = strcmp(variant, "legacy") == 0;
    for (int round = 0; round < 25; round++) {
        for (int i = 0; i < 20; i++) {
            CHECK(cuMemcpyDtoDAsync_v2(1, 2, 5 * SIM_MS * SIM_COPY_BYTES_PER_NS,
                                       on_legacy ? blocking : NULL));
            CHECK(host_launch(kernel, on_legacy ? NULL : blocking, SIM_MS));
        }
        CHECK(cuCtxSynchronize());
    }
}

void launch_in_green_stream(const char *variant)
{
    (void)variant;
    CUgreenCtx green;
    CUstream stream;
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CHECK(cuGreenCtxCreate(&green, NULL, 0, 0));
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    for (int i = 0; i < 1000; i++) {
        sim_fail("cuStreamGetCtx", 1, CUDA_ERROR_NOT_SUPPORTED); /* as in CUDA 12 */
        CHECK(host_launch(kernel, stream, SIM_MS));
    }
    CHECK(cuStreamSynchronize(stream));
}

/* The variant is the name of the kernel, which gets the handle that a collective had. */
void launch_by_name(const char *variant)
{
    CUmodule module;
    CUfunction collective;
    host_open(0);
    CHECK(cuModuleLoadData(&module, "image"));
    CHECK(cuModuleGetFunction(&collective, module, "ncclKernel_Broadcast"));
    CHECK(cuModuleUnload(module));
    CUfunction kernel = host_kernel(variant);
    REQUIRE(kernel == collective);
    host_launch_many(1000, kernel, NULL, SIM_MS);
    CHECK(cuCtxSynchronize());
}

static void start_renderer(int64_t cost_ns, int64_t start_ns)
{
    sim_start_foreign(&(struct sim_foreign){.cost_ns = cost_ns,
                                            .period_ns = FRAME_PERIOD_NS,
                                            .start_ns = start_ns,
                                            .stop_ns = start_ns + 100 * SIM_SECOND});
}

static void report_renderer(void)
{
    struct sim_foreign_truth truth;
    sim_foreign_truth(&truth);
    REQUIRE(truth.frames);
    printf("late=%.4f p99_ms=%.2f\n", (double)truth.late / (double)truth.frames,
           (double)truth.p99_ns / SIM_MS);
}

/* The variant is the length of the later kernels, in microseconds. */
void yield_after_long_kernel(const char *variant)
{
    int64_t start_ns = sim_now_ns(), ns = strtol(variant, NULL, 10) * SIM_US;
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    start_renderer(8 * SIM_MS, start_ns + 2 * SIM_SECOND);
    host_launch_many(100, kernel, stream, 500 * SIM_US);
    CHECK(host_launch(host_kernel("long"), stream, SIM_SECOND));
    while (host_ms_since(start_ns) < 10000)
        CHECK(host_launch(kernel, stream, ns));
    sim_restart_truth();
    while (host_ms_since(start_ns) < 15000)
        CHECK(host_launch(kernel, stream, ns));
    report_renderer();
}

struct relay {
    CUfunction kernel;
    CUstream stream;
    int threads;
    _Atomic int turn;
    int64_t end_ns;
};

static void launch_in_turn(int index, void *argument)
{
    struct relay *relay = argument;
    host_open(0);
    while (sim_now_ns() < relay->end_ns) {
        if (relay->turn != index) {
            sim_host_work(100 * SIM_US);
            continue;
        }
        host_launch_many(23, relay->kernel, relay->stream, 20 * SIM_US);
        sim_host_work(2 * SIM_MS);
        relay->turn = (index + 1) % relay->threads;
    }
}

/* The stream idles between turns, which must not pass for another program's work. The variant is
 * the number of threads. */
void hand_over_stream(const char *variant)
{
    host_open(0);
    struct relay relay = {.kernel = host_kernel("spin"),
                          .stream = host_stream(CU_STREAM_NON_BLOCKING),
                          .threads = (int)strtol(variant, NULL, 10),
                          .end_ns = sim_now_ns() + 4 * SIM_SECOND};
    start_renderer(2 * SIM_MS, sim_now_ns());
    sim_run_threads(relay.threads, launch_in_turn, &relay);
    report_renderer();
}
