/* Linked with the library's objects and --wrap=launches_make, this replays each kernel's first
 * launches. For those that were divided it adds "VERDICT KERNEL DIFFERING_BYTES" to the file that
 * REPLAY_LOG names, as a test runner may swallow stderr. */
#include <stdio.h>
#include <stdlib.h>

#include "shim/driver/loader.h"
#include "shim/entry/launches.h"
#include "shim/entry/start.h"
#include "shim/gpu/registry.h"
#include "tests/card/differential/replay.h"

/* The second may go to another cutter, as the kernel's speed is known by then. */
enum { LAUNCHES_REPLAYED = 2, KERNELS_COUNTED = 65521 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
typeof(launches_make) __real_launches_make, __wrap_launches_make;
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

struct call {
    void *real;
    enum launch_form form;
    CUstream null_stream;
    void *code;
    const CUlaunchConfig *config;
    void **values, **extra;
    CUresult result;
};

/* Calls a function that the library itself has no use for. */
// NOLINTBEGIN(bugprone-macro-parentheses): a declarator
#define DRIVER(name, parameters, arguments)                                                        \
    ({                                                                                             \
        static void *function;                                                                     \
        function = function ?: loader_driver_symbol(#name);                                        \
        function && ((CUresult(*) parameters)function)arguments == CUDA_SUCCESS;                   \
    })
// NOLINTEND(bugprone-macro-parentheses)

static bool synchronise(void)
{
    return DRIVER(cuCtxSynchronize, (void), ());
}

static bool find(uint64_t address, struct replay_region *region)
{
    return DRIVER(cuMemGetAddressRange_v2, (uint64_t *, size_t *, uint64_t),
                  (&region->at, &region->size, address));
}

static bool read_region(void *to, struct replay_region from)
{
    return synchronise() &&
           DRIVER(cuMemcpyDtoH_v2, (void *, uint64_t, size_t), (to, from.at, from.size));
}

static bool write_region(struct replay_region to, const void *from)
{
    return DRIVER(cuMemcpyHtoD_v2, (uint64_t, const void *, size_t), (to.at, from, to.size)) &&
           synchronise();
}

static uint64_t divided_launches(void)
{
    uint64_t count = 0;
    for (struct gpu *gpu = registry_next(NULL); gpu; gpu = registry_next(gpu)) {
        lock_take(&gpu->lock);
        for (int kind = 0; kind < CUTTER_KINDS; kind++)
            count += gpu->statistics.divided[kind].launches;
        lock_release(&gpu->lock);
    }
    return count;
}

static bool run_cut(void *argument)
{
    struct call *call = argument;
    uint64_t before = divided_launches();
    call->result = __real_launches_make(call->real, call->form, call->null_stream, call->code,
                                        call->config, call->values, call->extra);
    return call->result == CUDA_SUCCESS && divided_launches() > before;
}

static bool run_whole(void *argument)
{
    const struct call *call = argument;
    CUlaunchConfig config = *call->config;
    config.hStream = config.hStream ?: call->null_stream;
    return DRIVER(cuLaunchKernelEx, (const CUlaunchConfig *, void *, void **, void **),
                  (&config, call->code, call->values, call->extra));
}

static const struct replay_device device = {find, read_region, write_region, run_cut, run_whole};

static bool size_of_parameter(void *code, size_t index, size_t *size)
{
    size_t offset;
    return DRIVER(cuFuncGetParamInfo, (void *, size_t, size_t *, size_t *),
                  (code, index, &offset, size)) ||
           DRIVER(cuKernelGetParamInfo, (void *, size_t, size_t *, size_t *),
                  (code, index, &offset, size));
}

static void add_arguments(struct replay *replay, const struct call *call)
{
    enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE, EXTRA_KINDS };
    void *given[EXTRA_KINDS] = {NULL};
    for (void **extra = call->extra; extra && extra[0]; extra += 2)
        given[(uintptr_t)extra[0] % EXTRA_KINDS] = extra[1];
    if (given[EXTRA_BUFFER] && given[EXTRA_SIZE])
        replay_add_argument(replay, given[EXTRA_BUFFER], *(size_t *)given[EXTRA_SIZE]);
    for (size_t i = 0, size; call->values && size_of_parameter(call->code, i, &size); i++)
        replay_add_argument(replay, call->values[i], size);
}

static bool is_due(const struct call *call)
{
    static struct count {
        void *code;
        int launches;
    } counts[KERNELS_COUNTED];
    if ((call->form != FORM_KERNEL && call->form != FORM_CONFIGURED) || !call->config ||
        !start_if_needed() || driver_may_be_capturing(call->config->hStream ?: call->null_stream))
        return false;
    struct count *count = &counts[(uintptr_t)call->code % KERNELS_COUNTED];
    if (count->code != call->code)
        *count = (struct count){call->code, 0};
    return count->launches < LAUNCHES_REPLAYED && ++count->launches;
}

static void replay_and_report(struct call *call)
{
    static const char *const verdicts[] = {
        [REPLAY_SAME] = "same",
        [REPLAY_UNSEEN] = "unseen",
        [REPLAY_UNREPEATABLE] = "unrepeatable",
        [REPLAY_DIFFERS] = "differs",
        [REPLAY_FAILED] = "failed",
    };
    struct replay replay = {.device = &device};
    add_arguments(&replay, call);
    const char *verdict = verdicts[replay_run(&replay, call)];
    if (!verdict)
        return;
    const char *name = gpu_name_work(&(struct work){.code = call->code});
    FILE *log = fopen(getenv("REPLAY_LOG") ?: "/dev/stderr", "ae");
    if (!log || fprintf(log, "%s %s %zu\n", verdict, name, replay.differing_bytes) < 0 ||
        fclose(log))
        abort();
}

/* No other thread may launch while memory is being put back. */
CUresult __wrap_launches_make(void *real, enum launch_form form, CUstream null_stream, void *code,
                              const CUlaunchConfig *config, void **values, void **extra)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    struct call call = {real, form, null_stream, code, config, values, extra, CUDA_SUCCESS};
    pthread_mutex_lock(&turn);
    if (is_due(&call))
        replay_and_report(&call);
    else
        run_cut(&call);
    pthread_mutex_unlock(&turn);
    return call.result;
}
