#include "shim/slice/launcher.h"

#include <stdlib.h>

#include "shim/driver/driver.h"
#include "shim/interrupt.h"
#include "shim/launch.h"
#include "shim/marks.h"
#include "shim/slice/claim.h"
#include "shim/slice/pieces.h"
#include "shim/slice/report.h"
#include "shim/slice/request.h"
#include "shim/slice/twin.h"
#include "shim/sms.h"

#define PIECE_NS (2300 * US)
#define YIELDING_PIECE_NS (1 * MS)

/* The GPU runs half empty at the end of each piece, so one of few waves may be a little longer. */
#define ENOUGH_WAVES 4
#define LONGEST_PIECE_NS (3200 * US)

/* A piece that takes this much longer than forecast may be waiting for the launch to return. */
#define PATIENCE_NS (5 * SECOND)
#define LEAST_POLL_NS (50 * US)
#define MOST_POLL_NS (4 * MS)

struct cut {
    const CUlaunchConfig *config;
    struct lane_key key;
    struct claim *claim;
    struct twin *twin;
    struct gpu *gpu;
    struct pieces pieces;
    struct twin_piece piece;
    void **values;
    uint64_t launched;
    double ns_per_block;
    int64_t target_ns;
};

static int threads_of(const CUlaunchConfig *config)
{
    return (int)(config->blockDimX * config->blockDimY * config->blockDimZ);
}

/* 0 if the driver would refuse the launch. */
static uint64_t wave_of(const struct cut *cut, CUfunction function)
{
    int blocks = 0;
    if (driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, function, threads_of(cut->config), cut->config->sharedMemBytes) !=
        CUDA_SUCCESS)
        return 0;
    return (uint64_t)blocks * sms_in_use(cut->gpu->ordinal);
}

/* A kernel that has never been timed may be a program's only one, so it counts as long. */
static bool may_be_long(struct cut *cut, const struct work *work)
{
    struct lane *lane;
    cut->gpu = gpu_lock_lane(cut->key, &lane);
    if (!cut->gpu)
        return false;
    const struct forecast *forecast = forecast_find(&cut->gpu->meter.forecasts, work);
    bool ran_long = forecast && forecast->samples && forecast->peak_ns >= PIECES_WORTH_CUTTING_NS;
    gpu_unlock(cut->gpu);
    double expected_ns = cut->twin->ns_per_block * (double)cut->pieces.left;
    if (ran_long && expected_ns < PIECES_WORTH_CUTTING_NS)
        cut->twin->ns_per_block = 0; /* its arguments have changed its speed */
    return ran_long || expected_ns == 0 || expected_ns >= PIECES_WORTH_CUTTING_NS;
}

/* The program may change these between launches. */
static bool copy_attributes(const struct twin *twin)
{
    static const CUfunction_attribute copied[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT};
    for (size_t i = 0; i < LENGTH(copied); i++) {
        int value;
        if (driver.cuFuncGetAttribute(&value, copied[i], twin->original) != CUDA_SUCCESS ||
            driver.cuFuncSetAttribute(twin->function, copied[i], value) != CUDA_SUCCESS)
            return false;
    }
    return true;
}

static bool has_clusters(const struct twin *twin)
{
    int width = 0;
    driver.cuFuncGetAttribute(&width, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, twin->original);
    return width != 0;
}

/* In stream order, so that the twin sees what the original would have. */
static bool copy_constants(const struct cut *cut)
{
    const struct rewritten *rewritten = &cut->twin->rewritten;
    gpu_lock(cut->gpu);
    marks_seal_implied(cut->gpu, cut->key);
    gpu_unlock(cut->gpu);
    for (size_t i = 0; i < rewritten->constant_count; i++)
        if (driver.cuMemcpyDtoDAsync_v2(cut->twin->constants[i], rewritten->constants[i].address,
                                        rewritten->constants[i].size,
                                        cut->key.stream) != CUDA_SUCCESS)
            return false;
    return true;
}

/* REFUSAL_NONE with no values means that the launch is simply short. */
static enum refusal_kind prepare(struct cut *cut, const struct request *request, CUstream stream,
                                 const struct work *work)
{
    CUcontext current;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || !current)
        return REFUSAL_LAUNCH_OPTION;
    struct twin *twin = cut->twin = twin_find(work->code, current);
    if (!twin)
        return REFUSAL_NO_MEMORY;
    if (twin->state == TWIN_REFUSED)
        return twin->refusal.kind;
    if (twin->awaits_host)
        return REFUSAL_AWAITS_HOST;
    if (driver_may_be_capturing(stream))
        return REFUSAL_GRAPH;
    if (gpu_lane_key(stream, &cut->key) != CUDA_SUCCESS || cut->key.context != current)
        return REFUSAL_LAUNCH_OPTION;
    if (!may_be_long(cut, work))
        return REFUSAL_NONE;

    uint64_t wave = wave_of(cut, twin->original);
    if (!wave || cut->pieces.left <= wave)
        return REFUSAL_ONE_WAVE;
    if (has_clusters(twin))
        return REFUSAL_COOPERATIVE;
    cut->claim = claim_stream(cut->key);
    if (!cut->claim)
        return REFUSAL_NO_MEMORY;
    if (!twin_build(twin))
        return twin->state == TWIN_REFUSED ? twin->refusal.kind : REFUSAL_NONE;
    if (!copy_attributes(twin) || !(cut->pieces.wave = wave_of(cut, twin->function)) ||
        !copy_constants(cut))
        return REFUSAL_TWIN_FAILED;
    cut->values = request_values(request, &twin->rewritten, &cut->piece);
    return cut->values ? REFUSAL_NONE : REFUSAL_LAUNCH_OPTION;
}

static CUresult launch_piece(struct cut *cut, uint64_t blocks)
{
    const CUlaunchConfig *config = cut->config;
    struct work *work = KERNEL(cut->twin->function, blocks, 1, 1, config->blockDimX,
                               config->blockDimY, config->blockDimZ, config->sharedMemBytes);
    work->is_piece = true;
    work->expected_ns = (int64_t)(cut->ns_per_block * (double)blocks);
    struct launch_call call = {0};
    launch_begin_the_long_way(&call, cut->key.stream, work);
    if (cut->twin->ended) {
        launch_end_the_long_way(&call, CUDA_ERROR_INVALID_HANDLE);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    struct detour *detour = sms_wanted() ? sms_begin_detour(cut->key.stream) : NULL;
    CUresult result =
        driver.cuLaunchKernel(cut->twin->function, (unsigned)blocks, 1, 1, config->blockDimX,
                              config->blockDimY, config->blockDimZ, config->sharedMemBytes,
                              detour ? sms_stream(detour) : cut->key.stream, cut->values, NULL);
    if (detour)
        sms_end_detour(detour);
    launch_end_the_long_way(&call, result);
    cut->piece.first_block += result == CUDA_SUCCESS ? blocks : 0;
    cut->launched += result == CUDA_SUCCESS;
    return result;
}

static void read_speed(struct cut *cut, int64_t now)
{
    const struct work twin = {.code = cut->twin->function};
    double ns_per_thread = forecast_ns_per_thread(&cut->gpu->meter.forecasts, &twin);
    if (ns_per_thread > 0)
        cut->ns_per_block = ns_per_thread * threads_of(cut->config);
    int64_t enough_ns = (int64_t)(ENOUGH_WAVES * cut->ns_per_block * (double)cut->pieces.wave);
    cut->target_ns = gpu_is_alert(cut->gpu, now) ? YIELDING_PIECE_NS
                                                 : clamp64(enough_ns, PIECE_NS, LONGEST_PIECE_NS);
}

/* Waits until at most one piece is unfinished, or none after a trial. That keeps the GPU fed, and
 * each piece sized by a recent one. False if the rest must go at once. */
static bool await_room(struct cut *cut)
{
    unsigned allowed = !cut->pieces.is_trial;
    for (int64_t from = os_now();;) {
        struct lane *lane;
        struct gpu *gpu = gpu_lock_lane(cut->key, &lane);
        if (!gpu)
            return false;
        int64_t now = os_now();
        gpu_audit(gpu, now);
        read_speed(cut, now);
        bool has_room = lane->launches <= allowed;
        bool measurable = now >= lane->context->retry_ns;
        bool stuck = !has_room && now - max64(from, lane->until_ns) > PATIENCE_NS;
        lane->stalled |= stuck;
        int64_t due_ns = lane->until_ns - (int64_t)(cut->ns_per_block * (double)cut->pieces.size);
        if (!has_room)
            marks_close_own(gpu, cut->key.context);
        gpu_unlock(gpu);

        if (stuck && cut->launched == 1 && !allowed)
            cut->twin->awaits_host = true;
        if (stuck || !measurable || interrupt_grace_lasts(now))
            return false;
        if (has_room)
            return true;
        int64_t sleep_ns = due_ns > now ? due_ns - now : (now - from) / 16;
        claim_renew();
        interrupt_sleep(clamp64(sleep_ns, LEAST_POLL_NS, MOST_POLL_NS));
    }
}

static CUresult launch_pieces(struct cut *cut)
{
    struct pieces *pieces = &cut->pieces;
    cut->ns_per_block = cut->twin->ns_per_block;
    cut->target_ns = YIELDING_PIECE_NS;
    CUresult result = CUDA_SUCCESS;
    int64_t from = os_now();
    for (bool paced = true; pieces->left && result == CUDA_SUCCESS;) {
        claim_renew();
        interrupt_hold_lasts(HOLD_FOR_PIECES, os_now() - from);
        paced = paced && (!cut->launched || await_room(cut));
        uint64_t blocks =
            paced ? pieces_next(pieces, cut->ns_per_block, cut->target_ns) : pieces_rest(pieces);
        result = launch_piece(cut, blocks);
        /* It is too late to fall back on the original. */
        if (result != CUDA_SUCCESS && cut->launched && !cut->twin->ended)
            result = launch_piece(cut, blocks);
    }
    interrupt_end_hold(HOLD_FOR_PIECES);
    if (cut->ns_per_block > 0)
        cut->twin->ns_per_block = cut->ns_per_block;
    return result;
}

/* The original's forecast is dropped, as it is not timed again while it is being cut. */
static void account(const struct cut *cut, const struct work *work)
{
    gpu_lock(cut->gpu);
    cut->gpu->launches -= cut->launched - 1;
    forecast_forget(&cut->gpu->meter.forecasts, work);
    report_cut(&cut->gpu->report, driver_kernel_name(work->code), cut->launched);
    gpu_unlock(cut->gpu);
}

bool launcher_try(const struct request *request, CUstream stream, struct work *work,
                  CUresult *result)
{
    OS_KEEP_ERRNO;
    const CUlaunchConfig *config = request->config;
    struct cut cut = {.config = config};
    work->refusal = request_check(request, &cut.pieces.left);
    if (!work->refusal)
        work->refusal = prepare(&cut, request, stream, work);
    if (!cut.values) {
        claim_end(cut.claim);
        twin_let_go();
        return false;
    }

    cut.piece = (struct twin_piece){0, config->gridDimX, config->gridDimY, config->gridDimZ, 0};
    *result = launch_pieces(&cut);
    claim_end(cut.claim);
    free((void *)cut.values);
    if (cut.launched && !cut.twin->ended)
        account(&cut, work);
    else
        work->refusal = REFUSAL_TWIN_FAILED;
    twin_let_go();
    return cut.launched > 0;
}
