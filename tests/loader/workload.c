#include "tests/loader/workload.h"

#include "tests/sim/driver_api.h"

#include <err.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { CUDA_11_8 = 11080, CUDA_12_0 = 12000, KERNEL_NS = 50000 };

/* One decimal digit of the total for each call, so that a wrong total shows which was miscounted.
 */
enum { PLAIN_LAUNCHES = 1000, EX_LAUNCHES = 100, COOPERATIVE_LAUNCHES = 10, GRAPH_LAUNCHES = 1 };

#define SHAPE 1, 1, 1, 1, 1, 1, 0

static struct {
    void *(*find_export)(const char *name);
    typeof(cuGetProcAddress) *get_proc;
    typeof(cuGetProcAddress_v2) *get_proc_v2;
    bool per_thread;
} route;

static void check(CUresult result, const char *name)
{
    if (result != CUDA_SUCCESS)
        errx(1, "%s: CUDA error %d", name, result);
}

/* `version` and `stream_suffix` are what the export's name has after the one that lookups take. */
static void *find(const char *name, const char *version, const char *stream_suffix)
{
    cuuint64_t flags = route.per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                        : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    char exported[64];
    snprintf(exported, sizeof exported, "%s%s%s", name, version,
             route.per_thread ? stream_suffix : "");

    void *found = NULL;
    if (route.get_proc_v2)
        check(route.get_proc_v2(name, &found, CUDA_12_0, flags, NULL), name);
    else if (route.get_proc)
        check(route.get_proc(name, &found, CUDA_11_8, flags), name);
    else
        found = route.find_export(exported);
    if (!found)
        errx(1, "%s: not found", exported);
    return found;
}

#define CALL_AS(name, version, stream_suffix, ...)                                                 \
    check(((typeof(name##version) *)find(#name, #version, #stream_suffix))(__VA_ARGS__), #name)
#define CALL(name, ...) CALL_AS(name, , , __VA_ARGS__)
#define STREAM_CALL(name, ...) CALL_AS(name, , _ptsz, __VA_ARGS__)

static void choose_route(const char *name)
{
    if (strcmp(name, "proc") == 0 || strcmp(name, "proc_self") == 0)
        route.get_proc = find("cuGetProcAddress", "", "");
    else if (strcmp(name, "proc_v2") == 0 || strcmp(name, "proc_v2_self") == 0)
        route.get_proc_v2 = find("cuGetProcAddress", "_v2", "");
    else if (strcmp(name, "export") != 0)
        errx(2, "unknown route %s", name);

    if (strcmp(name, "proc_self") == 0)
        route.get_proc = find("cuGetProcAddress", "", "");
    if (strcmp(name, "proc_v2_self") == 0)
        route.get_proc_v2 = find("cuGetProcAddress", "_v2", "");
}

static CUfunction load_kernel(void)
{
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, "any image will do");
    CALL(cuModuleGetFunction, &kernel, module, "spin");
    return kernel;
}

static void launch(CUfunction kernel, CUstream stream, void **parameters)
{
    STREAM_CALL(cuLaunchKernel, kernel, SHAPE, stream, parameters, NULL);
}

/* The launch that is captured never runs by itself, so it does not count. */
static CUgraphExec capture_graph(CUfunction kernel, void **parameters)
{
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CALL_AS(cuStreamBeginCapture, _v2, _ptsz, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    launch(kernel, stream, parameters);
    STREAM_CALL(cuStreamEndCapture, stream, &graph);
    CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
    return executable;
}

static void launch_all(CUfunction kernel)
{
    uint64_t length_ns = KERNEL_NS;
    void *parameters[] = {&length_ns};
    CUlaunchConfig config = {SHAPE, NULL, NULL, 0};
    CUgraphExec graph = capture_graph(kernel, parameters);

    for (int i = 0; i < PLAIN_LAUNCHES; i++)
        launch(kernel, NULL, parameters);
    for (int i = 0; i < EX_LAUNCHES; i++)
        STREAM_CALL(cuLaunchKernelEx, &config, kernel, parameters, NULL);
    for (int i = 0; i < COOPERATIVE_LAUNCHES; i++)
        STREAM_CALL(cuLaunchCooperativeKernel, kernel, SHAPE, NULL, parameters);
    for (int i = 0; i < GRAPH_LAUNCHES; i++)
        STREAM_CALL(cuGraphLaunch, graph, NULL);
    STREAM_CALL(cuStreamSynchronize, NULL);
}

int workload_main(int argc, char **argv, void *(*find_export)(const char *name))
{
    if (argc != 3)
        errx(2, "expected ROUTE STREAM");
    setlocale(LC_ALL, "");
    route.find_export = find_export;
    route.per_thread = strcmp(argv[2], "per-thread") == 0;

    fputs(WORKLOAD_BEFORE_INIT, stderr);
    choose_route(argv[1]);
    CALL(cuInit, 0);
    fputs(WORKLOAD_AFTER_INIT, stderr);

    launch_all(load_kernel());
    printf("launches=%d decimal_point=%s\n",
           PLAIN_LAUNCHES + EX_LAUNCHES + COOPERATIVE_LAUNCHES + GRAPH_LAUNCHES,
           localeconv()->decimal_point);
    return 0;
}
