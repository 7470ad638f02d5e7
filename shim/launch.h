/* What surrounds a launch: admit, open a segment, (the real call), close it. Any thread may call.
 * The caller owns the launch_call, and passes it to launch_end() after the real call. */
#ifndef SHIM_LAUNCH_H
#define SHIM_LAUNCH_H

#include "shim/express.h"
#include "shim/gpu.h"
#include "shim/process.h"
#include "shim/slice/claim.h"
#include "shim/slice/launcher.h"
#include "shim/sms.h"
#include "shim/watch.h"

/* Where a hook keeps its stream argument, so that the launch can be sent to another: one is NULL.
 */
struct stream_argument {
    CUstream *stream;
    const CUlaunchConfig **config;
};

struct launch_call {
    struct gpu *gpu; /* NULL if the launch passes unmetered */
    struct lane *lane;
    unsigned generation;
    bool express;
    bool cut; /* it has been made already, in pieces, with this result: */
    CUresult result;
    struct claim *claim;
    struct plan plan;
    struct charge charge;
    int64_t cpu_time_ns;     /* before the launch, if launches block */
    const char *failed_call; /* a question of ours that the driver refused */
    CUresult failure;

    struct detour *detour; /* NULL unless --sms has changed the hook's arguments */
    struct stream_argument route;
    CUstream own_stream;
    const CUlaunchConfig *own_config;
    CUlaunchConfig config;
};

static inline bool launch_wanted(void)
{
    int mode = process_mode;
    return mode == PROCESS_WATCHING ? !watch_waves_through() : mode != PROCESS_OFF;
}

void launch_begin_the_long_way(struct launch_call *call, CUstream stream, const struct work *work);
void launch_end_the_long_way(struct launch_call *call, CUresult result);

void launch_claim_stream(struct launch_call *call, CUstream stream);
void launch_take_detour(struct launch_call *call, CUstream stream,
                        const struct stream_argument *route);

/* Puts the arguments back. True if the launch failed there, and is to be made on its own stream. */
bool launch_leave_detour(struct launch_call *call, CUresult result);

static inline void launch_begin(struct launch_call *call, CUstream default_stream, CUstream stream,
                                struct work *work, const struct request *request,
                                const struct stream_argument *route)
{
    stream = stream ? stream : default_stream;
    call->detour = NULL;
    call->claim = NULL;
    call->cut = request && launcher_try(request, stream, work, &call->result);
    if (call->cut)
        return;
    if (process_is_on() && process_settings.slice)
        launch_claim_stream(call, stream);
    call->express = process_is_metering() && express_enter(call, stream, work);
    if (!call->express)
        launch_begin_the_long_way(call, stream, work);
    if (route)
        launch_take_detour(call, stream, route);
}

static inline bool launch_again(struct launch_call *call, CUresult result)
{
    return call->detour && launch_leave_detour(call, result);
}

static inline bool launch_was_cut(const struct launch_call *call, CUresult *result)
{
    if (call->cut)
        *result = call->result;
    return call->cut;
}

static inline void launch_end(struct launch_call *call, CUresult result)
{
    if (!call->cut && (!call->express || result != CUDA_SUCCESS))
        launch_end_the_long_way(call, result);
    if (call->claim)
        claim_end(call->claim);
}

static inline struct work *launch_kernel(struct work *work, CUfunction function, uint64_t grid_x,
                                         uint64_t grid_y, uint64_t grid_z, uint64_t block_x,
                                         uint64_t block_y, uint64_t block_z, uint64_t shared_bytes)
{
    uint64_t grid = grid_x | grid_y << 32 | grid_z << 48;
    uint64_t block = block_x | block_y << 12 | block_z << 24 | shared_bytes << 32;
    *work = (struct work){
        .code = function,
        .shape = grid * UINT64_C(0xff51afd7ed558ccd) + block * UINT64_C(0xc4ceb9fe1a85ec53),
        .threads = grid_x * grid_y * grid_z * block_x * block_y * block_z,
    };
    return work;
}

static inline struct work *launch_together(struct work *work)
{
    work->refusal = REFUSAL_COOPERATIVE;
    return work;
}

/* These describe a launch for the rest of the enclosing block. */
#define KERNEL(...) launch_kernel(&(struct work){0}, __VA_ARGS__)
#define KERNEL_OF(function, config)                                                                \
    KERNEL(function, (config)->gridDimX, (config)->gridDimY, (config)->gridDimZ,                   \
           (config)->blockDimX, (config)->blockDimY, (config)->blockDimZ,                          \
           (config)->sharedMemBytes)
#define GRAPH(graph) (&(struct work){.code = (graph), .is_graph = true, .refusal = REFUSAL_GRAPH})
#define ROUTE(stream, config) (sms_wanted() ? &(struct stream_argument){stream, config} : NULL)
#define CUTTABLE(config, values, extra)                                                            \
    (process_is_on() && process_settings.slice ? &(struct request){config, values, extra} : NULL)

/* One launch on each of several GPUs. Those past the limit pass unmetered. */
struct multi_launch_call {
    unsigned count;
    struct launch_call each[16];
};

#define multi_launch_wanted launch_wanted
void multi_launch_begin(struct multi_launch_call *call, const CUDA_LAUNCH_PARAMS *launches,
                        unsigned count);
void multi_launch_end(struct multi_launch_call *call, CUresult result);

#endif
