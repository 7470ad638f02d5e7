/* One kernel, launched in each of the ways that the driver offers. */
#include "tests/hosts/job/job.h"

enum { GRAPH_KERNELS = 10 };

#define SHAPE 1, 1, 1, 32, 1, 1, 0
#define PARAMETERS ((void *[]){&ns})
#define LAUNCHER(name, call)                                                                       \
    static void name(struct worker *worker, int kernel, CUstream stream, int64_t ns)               \
    {                                                                                              \
        CUfunction function = worker->kernels[kernel];                                             \
        (void)stream;                                                                              \
        CHECK(call);                                                                               \
    }

static CUfunction with_parameter(CUfunction function, int64_t ns)
{
    CHECK(cuFuncSetBlockShape(function, 32, 1, 1));
    CHECK(cuParamSetv(function, 0, &ns, sizeof ns));
    CHECK(cuParamSetSize(function, sizeof ns));
    return function;
}

static CUgraphExec as_graph(struct worker *worker, CUfunction function, int64_t ns)
{
    if (!worker->graph)
        worker->graph = host_graph(GRAPH_KERNELS, function, ns / GRAPH_KERNELS);
    return worker->graph;
}

/* libcudart passes handles of this kind. */
static CUfunction from_library(void)
{
    static _Thread_local CUkernel kernel;
    if (!kernel) {
        CUlibrary library;
        CHECK(cuLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0));
        CHECK(cuLibraryGetKernel(&kernel, library, "spin"));
    }
    return (CUfunction)kernel;
}

LAUNCHER(plain, cuLaunchKernel(function, SHAPE, stream, PARAMETERS, NULL))
LAUNCHER(plain_ptsz, cuLaunchKernel_ptsz(function, SHAPE, stream, PARAMETERS, NULL))
LAUNCHER(ex,
         cuLaunchKernelEx(&(CUlaunchConfig){SHAPE, stream, NULL, 0}, function, PARAMETERS, NULL))
LAUNCHER(ex_ptsz, cuLaunchKernelEx_ptsz(&(CUlaunchConfig){SHAPE, stream, NULL, 0}, function,
                                        PARAMETERS, NULL))
LAUNCHER(cooperative, cuLaunchCooperativeKernel(function, SHAPE, stream, PARAMETERS))
LAUNCHER(cooperative_ptsz, cuLaunchCooperativeKernel_ptsz(function, SHAPE, stream, PARAMETERS))
LAUNCHER(multi_device, cuLaunchCooperativeKernelMultiDevice(
                           &(CUDA_LAUNCH_PARAMS){function, SHAPE, stream, PARAMETERS}, 1, 0))
LAUNCHER(graph, cuGraphLaunch(as_graph(worker, function, ns), stream))
LAUNCHER(graph_ptsz, cuGraphLaunch_ptsz(as_graph(worker, function, ns), stream))
LAUNCHER(legacy, cuLaunch(with_parameter(function, ns)))
LAUNCHER(legacy_grid, cuLaunchGrid(with_parameter(function, ns), 2, 2))
LAUNCHER(legacy_async, cuLaunchGridAsync(with_parameter(function, ns), 2, 2, stream))

static void library(struct worker *worker, int kernel, CUstream stream, int64_t ns)
{
    (void)worker;
    (void)kernel;
    CHECK(host_launch(from_library(), stream, ns));
}

launch_call *call_named(const char *name)
{
    static const struct {
        const char *name;
        launch_call *call;
    } calls[] = {
        {"cuLaunchKernel", plain},
        {"cuLaunchKernel_ptsz", plain_ptsz},
        {"cuLaunchKernelEx", ex},
        {"cuLaunchKernelEx_ptsz", ex_ptsz},
        {"cuLaunchCooperativeKernel", cooperative},
        {"cuLaunchCooperativeKernel_ptsz", cooperative_ptsz},
        {"cuLaunchCooperativeKernelMultiDevice", multi_device},
        {"cuGraphLaunch", graph},
        {"cuGraphLaunch_ptsz", graph_ptsz},
        {"cuLaunch", legacy},
        {"cuLaunchGrid", legacy_grid},
        {"cuLaunchGridAsync", legacy_async},
        {"CUkernel", library},
    };
    return ROW_NAMED(calls, name)->call;
}
