/* Times cuLaunchKernel through a preloaded library and past it, in one process.
 *
 * A launch takes microseconds and differs between processes by more than a hook costs, so batches
 * through the two pointers alternate. Prints each batch's nanoseconds a launch, as JSON. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A batch fits in the driver's queue, so the host never waits for the GPU while it is timed. */
enum { BATCH = 512, WARM_UP_PAIRS = 20 };

#define CALL(name, ...) check(((__typeof__(name) *)find(dlsym, #name))(__VA_ARGS__), #name)

typedef __typeof__(cuLaunchKernel) launch_fn;
typedef void *dlsym_fn(void *, const char *);

static const char EMPTY_PTX[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                                ".visible .entry empty() { ret; }\n";

static void *driver;
static CUfunction empty;
static CUstream stream;

static _Noreturn void fail(const char *what, const char *why)
{
    fprintf(stderr, "launch_cost: %s: %s\n", what, why);
    exit(1);
}

static void check(CUresult result, const char *call)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "launch_cost: %s: CUDA error %d\n", call, result);
    exit(1);
}

static void *find(dlsym_fn *lookup, const char *name)
{
    void *symbol = lookup(driver, name);

    if (!symbol)
        fail(name, "not in the driver");
    return symbol;
}

static launch_fn *find_unhooked_launch(void)
{
    void *libdl = dlopen("libdl.so.2", RTLD_NOW);
    dlsym_fn *glibc_dlsym = dlvsym(libdl, "dlsym", "GLIBC_2.2.5");
    Dl_info owner;

    if (!glibc_dlsym && !(glibc_dlsym = dlvsym(libdl, "dlsym", "GLIBC_2.17")))
        fail("dlsym", "glibc's own was not found");
    void *launch = find(glibc_dlsym, "cuLaunchKernel");
    if (!dladdr(launch, &owner) || !strstr(owner.dli_fname, "libcuda.so"))
        fail("cuLaunchKernel", "the driver's own was not found");
    return launch;
}

static void load_kernel(void)
{
    CUcontext context;
    CUmodule module;

    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, EMPTY_PTX);
    CALL(cuModuleGetFunction, &empty, module, "empty");
    CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
}

static double time_batch(launch_fn *launch)
{
    struct timespec start, end;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < BATCH; i++)
        check(launch(empty, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL), "cuLaunchKernel");
    clock_gettime(CLOCK_MONOTONIC, &end);
    CALL(cuStreamSynchronize, stream);
    return (double)((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / BATCH;
}

int main(int argc, char **argv)
{
    long pairs = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (pairs < 1)
        fail("usage", "launch_cost PAIRS");
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        fail("no driver", dlerror());
    load_kernel();
    launch_fn *routes[] = {find_unhooked_launch(), find(dlsym, "cuLaunchKernel")};

    printf("{\"hooked\": %s, \"pairs\": [", routes[0] != routes[1] ? "true" : "false");
    for (int pair = -WARM_UP_PAIRS; pair < pairs; pair++) {
        int first = pair & 1;
        double ns[2];

        ns[first] = time_batch(routes[first]);
        ns[!first] = time_batch(routes[!first]);
        if (pair >= 0)
            printf("%s[%.1f, %.1f]", pair ? ", " : "", ns[0], ns[1]);
    }
    puts("]}");
    return 0;
}
