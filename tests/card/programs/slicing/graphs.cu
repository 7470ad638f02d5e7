/* Long graphs whose result changes if a node is lost, repeated, stale or out of order. */
#include "tests/card/programs/slicing/scenario.cuh"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

/* A step takes about a tenth of a millisecond. The first launches time the graph and its parts. */
enum { STEP_BLOCKS = 512, STEP_WORDS = STEP_BLOCKS * THREADS, STEPS = 300, LAUNCHES = 6 };
constexpr size_t STEP_BYTES = STEP_WORDS * sizeof(unsigned);

__global__ void step(unsigned *words, unsigned salt)
{
    stir_word(words, thread_index(), salt);
}

__global__ void early_step(unsigned *words, unsigned salt)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    stir_word(words, thread_index(), salt);
}

__global__ void merge(unsigned *words, const unsigned *other)
{
    words[thread_index()] += 3 * other[thread_index()];
}

__global__ void stir(unsigned *words, unsigned salt)
{
    stir_word(words, thread_index(), salt);
}

static void add_steps(unsigned *words, int count, cudaStream_t stream, unsigned salt = 0)
{
    for (int i = 0; i < count; i++)
        step<<<STEP_BLOCKS, THREADS, 0, stream>>>(words, salt + i);
}

template <typename Body> static cudaGraph_t capture(Body body)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;

    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    body(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaStreamDestroy(stream));
    return graph;
}

static cudaGraph_t chain(unsigned *words, unsigned salt = 0)
{
    return capture([&](cudaStream_t stream) { add_steps(words, STEPS, stream, salt); });
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t exec;

    CHECK(cudaGraphInstantiate(&exec, graph));
    return exec;
}

static cudaGraphExec_t settle(cudaGraph_t graph)
{
    cudaGraphExec_t exec = instantiate(graph);

    for (int i = 0; i < LAUNCHES; i++) {
        CHECK(cudaGraphLaunch(exec, 0));
        CHECK(cudaDeviceSynchronize());
    }
    return exec;
}

static std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph)
{
    size_t count;

    CHECK(cudaGraphGetNodes(graph, nullptr, &count));
    std::vector<cudaGraphNode_t> nodes(count);
    CHECK(cudaGraphGetNodes(graph, nodes.data(), &count));
    return nodes;
}

static void run_branches()
{
    unsigned *words = new_words(STEP_WORDS), *other = new_words(STEP_WORDS);
    cudaStream_t side = new_stream();
    cudaEvent_t event;

    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    settle(capture([&](cudaStream_t stream) {
        for (int round = 0; round < 5; round++) {
            CHECK(cudaEventRecord(event, stream));
            CHECK(cudaStreamWaitEvent(side, event));
            add_steps(words, STEPS / 5, stream);
            add_steps(other, STEPS / 5, side, 7);
            CHECK(cudaEventRecord(event, side));
            CHECK(cudaStreamWaitEvent(stream, event));
            merge<<<STEP_BLOCKS, THREADS, 0, stream>>>(words, other);
        }
    }));
    print_words(words, STEP_WORDS);
}

static void run_programmatic_edges()
{
    skip_unless(cudaDevAttrComputeCapabilityMajor, 9, "programmatic dependent launch");
    unsigned *words = new_words(STEP_WORDS);
    cudaLaunchAttribute early = {};

    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    settle(capture([&](cudaStream_t stream) {
        cudaLaunchConfig_t config = {STEP_BLOCKS, THREADS, 0, stream, &early, 1};
        for (unsigned i = 0; i < STEPS; i++)
            CHECK(cudaLaunchKernelEx(&config, early_step, words, i));
    }));
    print_words(words, STEP_WORDS);
}

static void set_salt(cudaGraphExec_t exec, cudaGraphNode_t node, unsigned *words, unsigned salt)
{
    cudaKernelNodeParams kernel;
    void *arguments[] = {&words, &salt};

    CHECK(cudaGraphKernelNodeGetParams(node, &kernel));
    kernel.kernelParams = arguments;
    CHECK(cudaGraphExecKernelNodeSetParams(exec, node, &kernel));
}

static void count_call(void *counter)
{
    ++*static_cast<unsigned *>(counter);
}

/* Nothing waits, so each update comes while the launch before it runs. */
static void update_nodes()
{
    unsigned *words = new_words(STEP_WORDS), *other = new_words(STEP_WORDS), calls[2] = {};
    cudaGraph_t graph = capture([&](cudaStream_t stream) {
        CHECK(cudaMemsetAsync(other, 1, STEP_BYTES, stream));
        CHECK(cudaMemcpyAsync(other, words, STEP_BYTES / 2, cudaMemcpyDeviceToDevice, stream));
        CHECK(cudaLaunchHostFunc(stream, count_call, &calls[0]));
        merge<<<STEP_BLOCKS, THREADS, 0, stream>>>(words, other);
        add_steps(words, STEPS, stream);
    });
    std::vector<cudaGraphNode_t> nodes = nodes_of(graph);
    cudaGraphExec_t exec = settle(graph);

    for (unsigned round = 1; round <= LAUNCHES; round++) {
        cudaMemsetParams set;
        cudaHostNodeParams host = {count_call, &calls[round % 2]};
        CHECK(cudaGraphMemsetNodeGetParams(nodes[0], &set));
        set.value = round;
        CHECK(cudaGraphExecMemsetNodeSetParams(exec, nodes[0], &set));
        CHECK(cudaGraphExecMemcpyNodeSetParams1D(exec, nodes[1], other + round, words,
                                                 STEP_BYTES / 2, cudaMemcpyDeviceToDevice));
        CHECK(cudaGraphExecHostNodeSetParams(exec, nodes[2], &host));
        set_salt(exec, nodes[40 * round], words, round);
        CHECK(cudaGraphNodeSetEnabled(exec, nodes[40], round % 2));
        CHECK(cudaGraphLaunch(exec, 0));
    }
    print_words(words, STEP_WORDS);
    printf("calls %u,%u\n", calls[0], calls[1]);
}

/* The disabled node and the first graph's names must both outlast the updates. */
static void update_whole()
{
    unsigned *words = new_words(STEP_WORDS);
    cudaGraph_t first = chain(words);
    std::vector<cudaGraphNode_t> nodes = nodes_of(first);
    cudaGraphExec_t exec = settle(first);

    CHECK(cudaGraphNodeSetEnabled(exec, nodes[100], 0));
    for (unsigned round = 1; round <= LAUNCHES; round++) {
        cudaGraph_t graph = chain(words, 1000 * round);
        cudaGraphExecUpdateResultInfo result;
        CHECK(cudaGraphExecUpdate(exec, graph, &result));
        CHECK(cudaGraphDestroy(graph));
        set_salt(exec, nodes[round], words, 77);
        CHECK(cudaGraphLaunch(exec, 0));
    }
    print_words(words, STEP_WORDS);
}

static void update_child()
{
    unsigned *words = new_words(STEP_WORDS);
    cudaGraph_t graph;
    cudaGraphNode_t first, second;

    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddChildGraphNode(&first, graph, nullptr, 0, chain(words, 1)));
    CHECK(cudaGraphAddChildGraphNode(&second, graph, &first, 1, chain(words, 2)));
    cudaGraphExec_t exec = settle(graph);
    for (unsigned round = 1; round <= LAUNCHES; round++) {
        CHECK(cudaGraphExecChildGraphNodeSetParams(exec, second, chain(words, 1000 * round)));
        CHECK(cudaGraphLaunch(exec, 0));
    }
    print_words(words, STEP_WORDS);
}

static void relaunch_on_two_streams()
{
    unsigned *words = new_words(STEP_WORDS);
    cudaStream_t streams[] = {new_stream(), new_stream()};
    cudaGraphExec_t exec = instantiate(chain(words));

    for (int i = 0; i < 2 * LAUNCHES; i++) {
        CHECK(cudaGraphLaunch(exec, streams[i % 2]));
        if (i == 1)
            CHECK(cudaDeviceSynchronize());
    }
    print_words(words, STEP_WORDS, streams[1]);
}

/* The library orders parts behind whole launches by an upload, so the driver must keep its word. */
static void upload_behind_launch()
{
    unsigned *words = new_words(STEP_WORDS);
    cudaStream_t streams[] = {new_stream(), new_stream()};
    cudaGraphExec_t exec = settle(chain(words));

    CHECK(cudaGraphLaunch(exec, streams[0]));
    CHECK(cudaGraphUpload(exec, streams[1]));
    std::vector<unsigned> early = fetch(words, STEP_WORDS, streams[1]);
    REQUIRE(early == fetch(words, STEP_WORDS, streams[0]));
    print_words(words, STEP_WORDS);
}

static void launch_once()
{
    unsigned *words = new_words(STEP_WORDS);

    CHECK(cudaGraphLaunch(instantiate(chain(words)), 0));
    print_words(words, STEP_WORDS);
}

static double free_mib()
{
    size_t free, total;

    CHECK(cudaMemGetInfo(&free, &total));
    return free / 1048576.0;
}

/* Asks for all that was free before the graph had parts, but for what cannot be given back. */
static void run_out_of_memory()
{
    /* The parts take 24. The driver keeps 8 of that for later graphs, and rounds by up to 6. */
    enum { SPARED_MIB = 16 };
    unsigned *words = new_words(STEP_WORDS);
    cudaGraphExec_t exec =
        instantiate(capture([&](cudaStream_t stream) { add_steps(words, 2 * STEPS, stream); }));
    void *memory;

    CHECK(cudaGraphUpload(exec, 0));
    CHECK(cudaDeviceSynchronize());
    size_t wanted_mib = free_mib() - SPARED_MIB;
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaMalloc(&memory, wanted_mib << 20));
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaFree(memory));
    print_words(words, STEP_WORDS);
}

static unsigned *mapped_words(size_t count)
{
    unsigned *words;

    CHECK(cudaHostAlloc(&words, count * sizeof *words, cudaHostAllocMapped));
    std::fill(words, words + count, 0u);
    return words;
}

static std::atomic<unsigned> count_at_release;

static void note_release(void *counter)
{
    count_at_release = *static_cast<volatile unsigned *>(counter);
}

static void destroy_in_flight()
{
    unsigned *words = new_words(STEP_WORDS), *counter = mapped_words(1);
    cudaGraph_t graph = capture([&](cudaStream_t stream) {
        add_steps(words, STEPS, stream);
        tick(counter, 1, 1, stream);
    });
    cudaUserObject_t object;

    CHECK(cudaUserObjectCreate(&object, counter, note_release, 1, cudaUserObjectNoDestructorSync));
    CHECK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    cudaGraphExec_t exec = settle(graph);
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(exec, 0));
    CHECK(cudaGraphExecDestroy(exec));
    print_words(words, STEP_WORDS);
    for (int i = 0; i < 1000 && !count_at_release; i++)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    printf("launches_at_release %u\n", count_at_release.load());
}

static void run_long_kernel()
{
    unsigned *words = new_words();
    cudaGraph_t graph = capture([&](cudaStream_t stream) {
        add_steps(words, 20, stream);
        stir<<<BLOCKS, THREADS, 0, stream>>>(words, 1);
        add_steps(words, 20, stream);
    });
    cudaGraphExec_t exec = settle(graph);

    set_salt(exec, nodes_of(graph)[20], words, 2);
    CHECK(cudaGraphLaunch(exec, 0));
    print_words(words);
}

static void build_beside_capture()
{
    unsigned *words = new_words(STEP_WORDS);
    cudaStream_t stream = new_stream();
    cudaGraphExec_t exec = instantiate(chain(words));
    cudaGraph_t captured = capture([&](cudaStream_t capturing) {
        add_steps(words, 1, capturing);
        std::thread([&] {
            for (int i = 0; i < LAUNCHES; i++)
                CHECK(cudaGraphLaunch(exec, stream));
        }).join();
    });

    REQUIRE(nodes_of(captured).size() == 1);
    print_words(words, STEP_WORDS, stream);
}

static void run_with_allocation()
{
    unsigned *words = new_words(STEP_WORDS);

    settle(capture([&](cudaStream_t stream) {
        void *memory;
        CHECK(cudaMallocAsync(&memory, STEP_BYTES, stream));
        add_steps(words, STEPS, stream);
        CHECK(cudaFreeAsync(memory, stream));
    }));
    print_words(words, STEP_WORDS);
}

static void wait_for_host()
{
    unsigned *words = new_words(STEP_WORDS), *flag = mapped_words(1), *released = new_counter();
    cudaGraphExec_t exec = instantiate(capture([&](cudaStream_t stream) {
        await_release<<<1, 1, 0, stream>>>(flag, 1, released);
        add_steps(words, STEPS, stream);
    }));

    for (int i = 0; i < LAUNCHES; i++) {
        *static_cast<volatile unsigned *>(flag) = 0;
        CHECK(cudaGraphLaunch(exec, 0));
        *static_cast<volatile unsigned *>(flag) = 1;
        CHECK(cudaDeviceSynchronize());
    }
    REQUIRE(final_count(released) == LAUNCHES);
    print_words(words, STEP_WORDS);
}

struct interval {
    unsigned long long from_ns, until_ns;
};

__global__ void timed_step(interval *intervals, unsigned *count)
{
    unsigned long long from_ns = now_ns();

    spin(50);
    intervals[(*count)++] = {from_ns, now_ns()};
}

/* By the GPU's own clock. A gap under 100 µs counts as busy, and does not end a burst. */
static void time_loop()
{
    enum { NODES = 2000, ROUNDS = 10, GAP_NS = 100000, WORDS_EACH = sizeof(interval) / 4 };
    unsigned *memory = new_words(WORDS_EACH * NODES * (LAUNCHES + ROUNDS)), *count = new_counter();
    cudaGraph_t graph = capture([&](cudaStream_t stream) {
        for (int i = 0; i < NODES; i++)
            timed_step<<<1, 1, 0, stream>>>(reinterpret_cast<interval *>(memory), count);
    });
    auto start = std::chrono::steady_clock::now();
    cudaGraphExec_t spare = instantiate(graph);
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    printf("instantiate_ms %.2f\n", took.count());
    CHECK(cudaGraphExecDestroy(spare));
    double before_mib = free_mib();
    cudaGraphExec_t exec = settle(graph);

    for (int i = 0; i < ROUNDS; i++)
        CHECK(cudaGraphLaunch(exec, 0));
    std::vector<unsigned> copy =
        fetch(memory + WORDS_EACH * NODES * LAUNCHES, WORDS_EACH * NODES * ROUNDS);
    std::vector<interval> ran(NODES * ROUNDS);
    memcpy(ran.data(), copy.data(), ran.size() * sizeof(interval));
    unsigned long long busy_ns = 0, longest_ns = 0, from_ns = ran[0].from_ns;
    for (size_t i = 0; i < ran.size(); i++) {
        if (i + 1 < ran.size() && ran[i + 1].from_ns - ran[i].until_ns < GAP_NS)
            continue;
        busy_ns += ran[i].until_ns - from_ns;
        longest_ns = std::max(longest_ns, ran[i].until_ns - from_ns);
        from_ns = i + 1 < ran.size() ? ran[i + 1].from_ns : 0;
    }
    double wall_ns = ran.back().until_ns - ran[0].from_ns;
    printf("each_ms %.2f\nduty %.3f\nburst_ms %.2f\nmemory_mib %.0f\n", wall_ns / ROUNDS / 1e6,
           busy_ns / wall_ns, longest_ns / 1e6, before_mib - free_mib());
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        {{"branches", run_branches},
                         {"programmatic-edges", run_programmatic_edges},
                         {"update-nodes", update_nodes},
                         {"update-whole", update_whole},
                         {"update-child", update_child},
                         {"relaunch", relaunch_on_two_streams},
                         {"upload", upload_behind_launch},
                         {"once", launch_once},
                         {"out-of-memory", run_out_of_memory},
                         {"destroy", destroy_in_flight},
                         {"long-kernel", run_long_kernel},
                         {"beside-capture", build_beside_capture},
                         {"allocation", run_with_allocation},
                         {"host-flag", wait_for_host},
                         {"loop", time_loop}});
}
