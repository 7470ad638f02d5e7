#include "shim/cut/suspend.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/thread.h"
#include "shim/cut/arguments.h"
#include "shim/cut/blocks.h"
#include "shim/cut/reasons.h"
#include "shim/cut/scratch.h"
#include "shim/launch/stream_call.h"
#include "shim/policy/pieces.h"
#include "shim/process/process.h"

/* Before it, a barrier counts whole warps, and a warp's threads cannot stop one by one. */
#define LEAST_ARCHITECTURE 70

/* A multiprocessor's registers lie in four parts, and a warp takes its own from one of them. */
#define REGISTER_PARTS 4
#define REGISTERS_IN_PART 16384
#define REGISTER_UNIT 8
#define MOST_REGISTERS 255

#define MOST_SLOWDOWN 3
#define BRIEF_NS (100 * MS)

_Static_assert(sizeof(struct twin_control) == sizeof(uint64_t), "a report is one aligned word");

struct job {
    struct twin_launch launch;
    struct scratch scratch;
    uint64_t blocks;
    atomic_bool is_all_queued, has_given_back;
    bool lacks_report; /* so we might never learn that it is done */
};

static const char *check(const struct launch *launch)
{
    enum refusal_kind kind = arguments_check(launch);
    uint64_t blocks = blocks_in(launch->config);
    return reason_for(!kind && blocks - 1 >= INT32_MAX ? REFUSAL_LAUNCH_OPTION : kind);
}

static bool may_have_grown(const struct launch *launch, struct kernel *kernel)
{
    struct twin *twin = kernel->by_cutter[CUTTER_SUSPEND].kept;
    return twin && twin->stage == TWIN_READY &&
           arguments_have_grown(launch, &twin->rewritten, &twin->largest);
}

/* Whole waves cost less, where they are known to be short enough. A twin that saves much is slow,
 * and so hides that they are. So a brief launch is tried in whole waves once. */
static bool is_for_the_grid_cutter(const struct request *request, uint64_t wave)
{
    const CUlaunchConfig *config = request->launch->config;
    double wave_ns = request->kernel->ns_per_thread * (double)(wave * blocks_threads(config));
    bool is_tried = !request->steps_aside && !request->kernel->by_cutter[CUTTER_GRID].has_divided &&
                    blocks_in(config) > 2 * wave && wave_ns <= MOST_SLOWDOWN * PIECES_LONGEST_NS &&
                    wave_ns * (double)blocks_in(config) <= (double)(wave * BRIEF_NS);
    return process_settings->cutters & 1U << CUTTER_GRID && blocks_in(config) > wave &&
           wave_ns > 0 && (wave_ns <= PIECES_LONGEST_NS || is_tried);
}

/* The most with which as many blocks run at once as of the original. */
static unsigned registers_for(const struct request *request, uint64_t wave)
{
    size_t warps = wave / request->multiprocessors *
                   (twin_round_up(blocks_threads(request->launch->config), TWIN_WARP) / TWIN_WARP);
    size_t threads_in_part = twin_round_up(warps, REGISTER_PARTS) / REGISTER_PARTS * TWIN_WARP;
    size_t registers = REGISTERS_IN_PART / threads_in_part / REGISTER_UNIT * REGISTER_UNIT;
    return registers < MOST_REGISTERS ? registers : MOST_REGISTERS;
}

static bool take_scratch(struct job *job, const struct request *request, struct shape *shape)
{
    const CUlaunchConfig *config = &job->launch.config;
    size_t slots = shape->wave = shape->wave < shape->units ? shape->wave : shape->units;
    size_t slot_bytes = twin_slot_bytes(&job->launch.twin->rewritten, blocks_threads(config),
                                        config->sharedMemBytes);
    /* The allocation is queued, so our events on other streams must not come behind it. */
    struct stream_call call;
    stream_call_begin_unordered(&call, request->key.handle, CALL_ADDS_LITTLE, NULL);
    bool is_taken =
        scratch_take(&job->scratch, request->key, twin_scratch_bytes(slots, slot_bytes));
    stream_call_end(&call, CUDA_SUCCESS);
    if (!is_taken)
        return false;
    struct twin_piece *piece = &job->launch.piece;
    piece->slots = slots;
    piece->slot_bytes = slot_bytes;
    piece->scratch = job->scratch.address;
    piece->interval = TWIN_INTERVAL;
    job->blocks = shape->units;
    shape->suspends = true;
    return true;
}

static const char *open_job(const struct request *request, void **made, struct shape *shape)
{
    uint64_t wave = blocks_wave(request->kernel->original, request);
    if (!wave || is_for_the_grid_cutter(request, wave))
        return NULL;
    int architecture = 0;
    driver.cuFuncGetAttribute(&architecture, CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                              request->kernel->original);
    if (architecture < LEAST_ARCHITECTURE)
        return reason_in_detail(
            &(struct refusal){REFUSAL_NOT_SUSPENDABLE, "on a GPU before Volta"});
    struct twin_recipe recipe = {.suspends = true, .most_registers = registers_for(request, wave)};
    struct job *job = calloc(1, sizeof(*job));
    if (!job)
        return reason_for(REFUSAL_NO_MEMORY);
    const char *refusal = blocks_open(request, CUTTER_SUSPEND, recipe, &job->launch, shape);
    THREAD_DEFER_SIGNALS; /* a loan is never without a job that gives it back */
    OS_NO_CANCEL;
    if (job->launch.values) {
        may_have_grown(request->launch, request->kernel);
        if (take_scratch(job, request, shape)) {
            *made = job;
            return NULL;
        }
        refusal = reason_for(REFUSAL_NO_SCRATCH);
    }
    free((void *)job->launch.values);
    free(job);
    return refusal;
}

static CUresult begin(void *argument, CUstream stream)
{
    const struct job *job = argument;
    size_t words = twin_header_bytes(job->launch.piece.slots) / sizeof(uint32_t);
    return driver.cuMemsetD32Async(job->scratch.address, 0, words, stream)
               ?: twin_copy_constants(job->launch.twin, stream);
}

static struct work plan(const void *argument, const struct piece *piece)
{
    const struct job *job = argument;
    struct work work = blocks_describe(&job->launch, piece->units);
    work.shape += (uint64_t)piece->budget_ns;
    return work;
}

static struct progress progress(const void *argument)
{
    const struct job *job = argument;
    struct twin_control control;
    uint64_t report = *job->scratch.report;
    memcpy(&control, &report, sizeof(control));
    uint64_t untaken = control.taken < job->blocks ? job->blocks - control.taken : 0;
    return (struct progress){job->is_all_queued ? 0 : untaken + control.held, control.held > 0};
}

/* Every slot is launched, since any may hold a block. */
static CUresult submit(void *argument, const struct piece *piece, CUstream stream)
{
    struct job *job = argument;
    uint64_t slots = job->launch.piece.slots;
    bool finishes = !piece->budget_ns || job->lacks_report;
    uint64_t blocks = finishes ? slots + progress(job).left : piece->units;
    job->launch.piece.budget_ns = finishes ? 0 : (int32_t)piece->budget_ns;
    CUresult result = blocks_submit(
        &job->launch, clamp64((int64_t)blocks, (int64_t)slots, (int64_t)job->blocks), stream);
    if (result != CUDA_SUCCESS)
        return result;
    job->is_all_queued = finishes;
    job->lacks_report = !finishes && scratch_report(job->scratch, job->launch.twin->reporter,
                                                    stream) != CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

static void end(void *argument, CUstream stream)
{
    struct job *job = argument;
    scratch_give_back(&job->scratch, stream);
    job->has_given_back = true;
}

static void close_job(void *argument, CUstream stream, bool has_ended)
{
    struct job *job = argument;
    if (!job->has_given_back)
        scratch_give_back(&job->scratch, has_ended ? NULL : stream);
    free((void *)job->launch.values);
    free(job);
}

const struct cutter suspend_cutter = {
    .kind = CUTTER_SUSPEND,
    .needs_watching = true,
    .check = check,
    .may_have_grown = may_have_grown,
    .open = open_job,
    .begin = begin,
    .plan = plan,
    .submit = submit,
    .progress = progress,
    .end = end,
    .close = close_job,
};
