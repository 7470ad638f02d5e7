#include "shim/cut/cut.h"

#include "shim/base/poll.h"
#include "shim/base/signals.h"
#include "shim/cut/reasons.h"
#include "shim/gpu/registry.h"
#include "shim/launch/stream_call.h"
#include "shim/launch/wait.h"
#include "shim/policy/gate_spacing.h"
#include "shim/policy/pieces.h"

#define PIECE_NS (2300 * US)
#define FIRST_PIECE_NS (1 * MS)

/* The GPU runs half empty at the end of each piece, so one of few waves may be a little longer. */
#define ENOUGH_WAVES 4

/* Giving up costs a launch its smoothness, so where nothing hints at a wait, it is a last resort.
 */
#define SHORT_PATIENCE_NS (60 * MS)
#define LONG_PATIENCE_NS (5 * SECOND)
#define OVERSTAY_FACTOR 3

/* Most pieces of a suspended launch that are queued unwatched find nothing left to do, and work
 * that cannot be audited is billed as forecast. This much is enough to give each a gate. */
#define MOST_FORECAST_UNWATCHED_NS (GATE_SPACING_SPAN_NS + 1 * MS)

#define SUBMITTING ((uintptr_t)1)
#define FEEDER_POLL_NS (500 * US)

/* One thread's turn at feeding a cut. */
struct feed {
    struct cut *cut;
    const struct pin *pin;
    CUstream stream;
    struct pieces pieces;
    struct piece piece;
    struct work work; /* of the latest piece */
    double ns_per_unit;
    double slowest_ns_per_unit; /* of this launch */
    int64_t target_ns;
    int64_t budgeted_ns, usual_ns; /* for the pieces so far, and for all in the launch before */
    int64_t hurried_from_ns; /* since when the rest is queued without waiting; 0 before that */
    bool is_alert;
    bool tries_first; /* its first piece is timed before the second is sized */
    bool is_beside;   /* on the side stream */
};

int64_t cut_patience_ns(bool may_wait)
{
    return may_wait || kernels_some_may_wait ? SHORT_PATIENCE_NS : LONG_PATIENCE_NS;
}

static bool is_feeder(const struct feed *feed)
{
    return (feed->cut->feeder & ~SUBMITTING) == (uintptr_t)feed;
}

static bool claim(struct feed *feed)
{
    uintptr_t idle = (uintptr_t)feed;
    return atomic_compare_exchange_strong(&feed->cut->feeder, &idle, idle | SUBMITTING);
}

static void note_progress(struct cut *cut)
{
    struct progress progress = cut->cutter->progress(cut->job);
    cut->left = progress.left;
    cut->suspensions += progress.is_suspended;
}

static CUresult begin(struct cut *cut, CUstream stream)
{
    CUresult result = cut->cutter->begin ? cut->cutter->begin(cut->job, stream) : CUDA_SUCCESS;
    cut->has_begun = result == CUDA_SUCCESS;
    if (cut->has_begun && cut->shape.overlaps)
        side_stream_mark(&cut->side, stream);
    return result;
}

/* A handler that ran in here could keep the job from every other thread. */
static CUresult submit_piece(const struct launch *launch, CUstream green)
{
    struct feed *feed = launch->subject;
    struct cut *cut = feed->cut;
    THREAD_DEFER_SIGNALS;
    OS_NO_CANCEL;
    if (!feed->pin->kernel || !claim(feed))
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream = green ?: launch->stream;
    CUresult result = cut->has_begun ? CUDA_SUCCESS : begin(cut, stream);
    if (result == CUDA_SUCCESS)
        result = cut->cutter->submit(cut->job, &feed->piece, stream);
    cut->launched += result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS && cut->shape.suspends && !feed->piece.budget_ns)
        cut->left = 0;
    else
        note_progress(cut);
    cut->feeder = (uintptr_t)feed;
    return result;
}

static CUresult launch_piece(struct feed *feed, int64_t sized_for_ns)
{
    const struct cut *cut = feed->cut;
    const struct piece *piece = &feed->piece;
    bool times_itself = cut->shape.suspends && piece->units <= cut->shape.wave;
    feed->work = cut->cutter->plan(cut->job, piece);
    feed->work.is_piece = true;
    feed->work.sized_for_ns = sized_for_ns;
    feed->work.is_of_lengthy = feed->ns_per_unit * (double)cut->shape.units >= PACER_LENGTHY_NS;
    feed->work.hurried_from_ns = feed->hurried_from_ns;
    double expected_ns = feed->ns_per_unit * (double)piece->units;
    bool uses_its_budget =
        times_itself && piece->budget_ns &&
        (cut->suspensions || !expected_ns || expected_ns > (double)piece->budget_ns);
    feed->work.ends_by_clock = uses_its_budget;
    feed->work.expected_ns = uses_its_budget ? piece->budget_ns : (int64_t)expected_ns;
    if (feed->hurried_from_ns && cut->shape.suspends)
        feed->work.expected_ns = min64(feed->work.expected_ns, MOST_FORECAST_UNWATCHED_NS);
    struct launch launch = {feed->work, feed->stream, submit_piece, feed,
                            .may_be_confined = !feed->is_beside};
    return cut->cutter->run ? cut->cutter->run(cut->job, &launch) : launch_run(&launch);
}

/* A cut that is one piece of another holds that one's claim while it lasts. */
static bool claim_outer(struct cut *inner)
{
    const struct launch *launch = inner->request.launch;
    if (launch->submit != submit_piece)
        return true;
    if (claim(launch->subject))
        inner->outer = launch->subject;
    return inner->outer;
}

static void return_to_outer(struct cut *inner, CUstream stream)
{
    struct feed *outer = atomic_exchange(&inner->outer, NULL);
    if (!outer)
        return;
    struct cut *cut = outer->cut;
    if (inner->launched && outer->pin->kernel) {
        cut->cutter->submit(cut->job, &(struct piece){0}, stream);
        cut->launched++;
        note_progress(cut);
    }
    cut->feeder = (uintptr_t)outer;
}

static int64_t worth_its_overhead(const struct cut *cut, int64_t piece_ns)
{
    return max64(piece_ns, CUTTER_OVERHEAD_PARTS * cut->shape.overhead_ns);
}

static int64_t wanted_length(struct feed *feed)
{
    struct gpu *gpu = feed->cut->gpu;
    lock_take(&gpu->lock);
    int64_t now = os_now();
    feed->is_alert = pacer_is_alert(&gpu->pacer, now);
    int64_t wanted_ns = pacer_piece_length(&gpu->pacer, now);
    lock_release(&gpu->lock);
    return wanted_ns;
}

/* New arguments may have changed the kernel's speed. So the first piece is short unless the clock
 * ends it, and is timed before any that is longer than usual. */
static void size_first_piece(struct feed *feed)
{
    const struct shape *shape = &feed->cut->shape;
    int64_t wanted_ns = wanted_length(feed) ?: FIRST_PIECE_NS;
    bool ends_by_clock = shape->suspends && shape->units <= shape->wave;
    feed->target_ns =
        worth_its_overhead(feed->cut, ends_by_clock ? wanted_ns : min64(wanted_ns, FIRST_PIECE_NS));
    feed->tries_first = wanted_ns > FIRST_PIECE_NS || feed->is_alert;
}

static void read_speed(struct feed *feed)
{
    const struct cut *cut = feed->cut;
    struct gpu *gpu = cut->gpu;
    lock_take(&gpu->lock);
    gpu_audit(gpu, os_now());
    double ns_per_thread = forecast_ns_per_thread(&gpu->meter.forecasts, &feed->work);
    lock_release(&gpu->lock);
    if (ns_per_thread > 0)
        feed->ns_per_unit = ns_per_thread * (double)cut->shape.threads_per_unit;
    if (feed->ns_per_unit > feed->slowest_ns_per_unit)
        feed->slowest_ns_per_unit = feed->ns_per_unit;
    int64_t enough_ns = (int64_t)(ENOUGH_WAVES * feed->ns_per_unit * (double)cut->shape.wave);
    int64_t usual_ns =
        cut->suspensions ? PIECE_NS : clamp64(enough_ns, PIECE_NS, PIECES_LONGEST_NS);
    feed->target_ns = worth_its_overhead(cut, wanted_length(feed) ?: usual_ns);
}

static bool is_behind_other_work(const struct cut *cut)
{
    struct stream *stream;
    struct gpu *gpu = registry_lock_known(cut->request.key, &stream);
    if (!gpu)
        return false;
    bool is_behind = stream && stream->launches > (cut->launched < 2 ? cut->launched : 2);
    lock_release(&gpu->lock);
    return is_behind;
}

/* Such a piece would never end with the next one queued behind it. */
static bool may_wait_for_later_pieces(const struct cut *cut)
{
    return cut->shape.may_wait && cut->shape.overlaps;
}

/* If blocks wait for each other, they would do so at every further cut, so there is then none. */
static void move_beside(struct feed *feed, bool in_one_piece)
{
    struct cut *cut = feed->cut;
    THREAD_DEFER_SIGNALS;
    if (!cut->shape.overlaps || !feed->pin->kernel || !claim(feed))
        return;
    feed->is_beside = side_stream_open(&cut->side);
    if (feed->is_beside)
        feed->stream = cut->side.stream;
    if (in_one_piece)
        feed->pieces.rest_size = cut->left;
    cut->feeder = (uintptr_t)feed;
}

/* The piece may be waiting for blocks of a later one, or for this thread. With the rest beside it
 * and the launch returned, all is as it would have been uncut. */
static void give_up_waiting(struct feed *feed)
{
    struct cut *cut = feed->cut;
    bool is_behind = is_behind_other_work(cut);
    kernels_some_may_wait = true;
    if (!is_behind && cut->launched == 1 && feed->pieces.is_trial && !cut->shape.suspends &&
        feed->pin->kernel)
        feed->pin->kernel->refusal = reason_for(REFUSAL_AWAITS_HOST);
    move_beside(feed, !is_behind);
}

/* The last piece of a launch that suspends ends early, and the GPU is idle until we notice. */
static bool may_end_soon(const struct feed *feed)
{
    return feed->cut->suspensions &&
           4 * (feed->budgeted_ns + max64(feed->target_ns, PIECE_NS)) > 3 * feed->usual_ns &&
           feed->budgeted_ns < 2 * feed->usual_ns;
}

/* Waits until at most one piece is unfinished, or none after a trial or one that may wait. That
 * keeps the GPU fed, and each piece sized by a recent one. A piece with nothing left to do would
 * have to wait for a gap like any other. */
static void await_room(struct feed *feed)
{
    struct cut *cut = feed->cut;
    int64_t last_ns = feed->work.expected_ns;
    int64_t patience_ns = cut_patience_ns(cut->shape.may_wait) + OVERSTAY_FACTOR * last_ns;
    struct stream_key key = cut->request.key;
    bool runs_alone = feed->pieces.is_trial || (feed->tries_first && cut->launched == 1) ||
                      may_wait_for_later_pieces(cut) || (feed->is_alert && may_end_soon(feed));
    enum piece_wait outcome =
        wait_for_pieces(key, !runs_alone, may_end_soon(feed) ? SECOND : last_ns, patience_ns);
    if (outcome == PIECES_STUCK)
        give_up_waiting(feed);
    if (outcome != PIECES_HAVE_ROOM)
        feed->hurried_from_ns = signals_grace_from(os_now()) ?: os_now();
    if (cut->shape.suspends) {
        struct progress progress = cut->cutter->progress(cut->job);
        cut->suspensions += progress.is_suspended && !cut->suspensions;
        if (!progress.left)
            cut->left = 0;
        /* A piece that has ended has taken a block, so its reports are not arriving. */
        if (cut->launched > 2 && progress.left == cut->shape.units && !progress.is_suspended)
            feed->hurried_from_ns = feed->hurried_from_ns ?: os_now();
        if (feed->hurried_from_ns)
            return;
    }
    read_speed(feed);
}

/* A thread that other GPUs need stays only until some piece of the kernel has been seen to end. */
static bool is_watching(const struct feed *feed)
{
    return !feed->hurried_from_ns && !(feed->cut->request.is_hurried && feed->ns_per_unit > 0);
}

/* Once a block has been suspended, any block may be long, and only one wave has room to be. */
static struct piece next_piece(struct feed *feed)
{
    const struct cut *cut = feed->cut;
    struct pieces *pieces = &feed->pieces;
    uint64_t left = pieces->left = cut->left;
    int64_t target_ns = process_settings->slice_all
                            ? pieces_forced_target(feed->target_ns, cut->launched)
                            : feed->target_ns;
    if (!cut->shape.suspends)
        return (struct piece){.units = is_watching(feed)
                                           ? pieces_next(pieces, feed->ns_per_unit, target_ns)
                                           : pieces_rest(pieces, feed->ns_per_unit, PIECE_NS)};
    if (feed->hurried_from_ns) {
        int64_t budget_ns = pieces_rest_budget(pieces, PIECE_NS);
        uint64_t units =
            cut->suspensions || !feed->ns_per_unit ? pieces->wave : pieces_rest(pieces, 0, 0);
        return (struct piece){budget_ns ? units : left, budget_ns};
    }
    uint64_t units =
        cut->suspensions ? pieces->wave : pieces_next(pieces, feed->ns_per_unit, target_ns);
    /* Until its first piece has ended, the latest timing is of the launch before's empty last. */
    pieces->is_trial = !cut->launched || (pieces->is_trial && !cut->suspensions);
    return (struct piece){units, target_ns};
}

/* A cutter that runs its own pieces has fixed their sizes. */
static CUresult launch_next_piece(struct feed *feed)
{
    struct pieces before = feed->pieces;
    for (bool may_shrink = is_watching(feed) && !feed->cut->cutter->run;;) {
        feed->piece = next_piece(feed);
        CUresult result = launch_piece(feed, may_shrink ? feed->target_ns : 0);
        if (result != LAUNCH_TOO_LONG || !may_shrink) {
            feed->budgeted_ns += feed->piece.budget_ns;
            return result;
        }
        if (!feed->pin->kernel || !is_feeder(feed))
            return CUDA_ERROR_INVALID_HANDLE;
        feed->pieces = before;
        int64_t target_ns = worth_its_overhead(feed->cut, wanted_length(feed) ?: feed->target_ns);
        may_shrink = target_ns < feed->target_ns;
        feed->target_ns = min64(feed->target_ns, target_ns);
    }
}

/* What the next launch of the kernel will go by. If it suspends, the last pieces are partly empty.
 */
static void remember_speed(const struct feed *feed)
{
    const struct cut *cut = feed->cut;
    double ns_per_unit = cut->shape.suspends ? feed->slowest_ns_per_unit : feed->ns_per_unit;
    if (cut->suspensions)
        ns_per_unit = (double)feed->budgeted_ns / (double)cut->shape.units;
    if (ns_per_unit > 0 && feed->pin->kernel)
        feed->pin->kernel->ns_per_thread = ns_per_unit / (double)cut->shape.threads_per_unit;
}

/* The meter runs short of events for so many pieces, and would leave the last ones unaudited. */
static void end_segment(CUstream stream)
{
    struct stream_call call;
    stream_call_begin_unordered(&call, stream, CALL_ADDS, NULL);
    stream_call_end(&call, CUDA_SUCCESS);
}

static void feed_pieces(struct feed *feed)
{
    struct cut *cut = feed->cut;
    struct long_stay stay = {0};
    CUresult result = CUDA_SUCCESS;
    int64_t from = os_now();
    while (result == CUDA_SUCCESS && cut->left && is_feeder(feed)) {
        signals_stay_lasts(&stay, os_now() - from);
        if (feed->work.code && is_watching(feed))
            await_room(feed);
        if (!cut->left)
            break;
        if (!is_watching(feed) && may_wait_for_later_pieces(cut))
            move_beside(feed, true);
        result = launch_next_piece(feed);
        /* It is too late to fall back on the original. */
        if (result != CUDA_SUCCESS && cut->launched && feed->pin->kernel && is_feeder(feed))
            result = launch_piece(feed, 0);
    }
    signals_end_stay(&stay);
    if (cut->request.is_hurried && feed->work.code && feed->pin->kernel)
        read_speed(feed); /* of the launch before */
    THREAD_DEFER_SIGNALS;
    OS_NO_CANCEL;
    if (feed->hurried_from_ns && cut->shape.suspends && feed->pin->kernel)
        end_segment(feed->stream);
    if (!claim(feed))
        return;
    remember_speed(feed);
    cut->result = result;
    cut->is_over = true;
}

static struct feed new_feed(struct cut *cut, const struct pin *pin, CUstream stream)
{
    double ns_per_unit = pin->kernel->ns_per_thread * (double)cut->shape.threads_per_unit;
    return (struct feed){
        cut,
        pin,
        stream,
        .pieces = {.wave = cut->shape.wave},
        .ns_per_unit = ns_per_unit,
        .usual_ns = (int64_t)(ns_per_unit * (double)cut->shape.units),
    };
}

/* A feeder that has ended the cut keeps its claim, so this fails for good. */
static bool take_over(struct feed *feed)
{
    struct cut *cut = feed->cut;
    uintptr_t feeder = cut->feeder & ~SUBMITTING;
    return atomic_compare_exchange_strong(&cut->feeder, &feeder, (uintptr_t)feed);
}

/* False if another thread is submitting. A cut that has not begun is called off. */
static bool queue_the_rest(struct cut *cut, const struct pin *pin, CUstream stream)
{
    struct feed feed = new_feed(cut, pin, stream);
    feed.hurried_from_ns = os_now();
    if (!take_over(&feed))
        return false;
    feed.is_beside = cut->side.stream;
    feed.stream = cut->side.stream ?: stream;
    if (cut->launched)
        feed_pieces(&feed);
    else
        cut->feeder = 0;
    return true;
}

static void end(struct cut *cut, CUstream stream)
{
    side_stream_join(&cut->side, stream);
    if (cut->launched && cut->cutter->end && !atomic_exchange(&cut->has_ended, true))
        cut->cutter->end(cut->job, stream);
}

/* We cannot name the launching thread's own stream, but the legacy one is ordered with it. */
static bool rescue(void *argument)
{
    struct cut *cut = argument;
    struct stream_key key = cut->request.key;
    CUstream stream = key.handle == CU_STREAM_PER_THREAD ? CU_STREAM_LEGACY : key.handle;
    struct pin pin = {0};
    OS_NO_CANCEL;
    if (!kernels_pin_again(&pin, &cut->pin))
        return true;
    bool is_queued = driver.cuCtxPushCurrent_v2(key.context) == CUDA_SUCCESS;
    if (is_queued) {
        is_queued = cut->is_over || queue_the_rest(cut, &pin, stream);
        if (is_queued) {
            end(cut, stream);
            return_to_outer(cut, stream);
        }
        driver.cuCtxPopCurrent_v2(&key.context);
    }
    kernels_unpin(&pin);
    return is_queued;
}

static void finish(void *argument)
{
    struct cut *cut = argument;
    CUstream stream = cut->request.key.handle;
    THREAD_DEFER_SIGNALS;
    OS_NO_CANCEL;
    stream_order_end_rescues(&cut->place);
    /* The driver itself may have been jumped out of, and then our own claim is left over. */
    if (!cut->is_over)
        cut->feeder &= ~SUBMITTING;
    if (!cut->is_over && cut->pin.kernel)
        queue_the_rest(cut, &cut->pin, stream);
    if (cut->pin.kernel)
        end(cut, stream);
    return_to_outer(cut, stream);
}

CUresult cut_run(struct cut *cut)
{
    struct feed feed = new_feed(cut, &cut->pin, cut->request.key.handle);
    jump_guard guard;
    cut->left = cut->shape.units;
    cut->result = CUDA_ERROR_INVALID_HANDLE;
    cut->pin.advancing = true;
    if (stream_order_enter(&cut->place, cut->request.key, PLACE_FOR_CUT) && claim_outer(cut)) {
        cut->feeder = (uintptr_t)&feed;
        thread_guard_jumps(&guard, finish, cut);
        stream_order_offer_rescue(&cut->place, rescue, cut);
        size_first_piece(&feed);
        feed_pieces(&feed);
        thread_end_guard(&guard, true);
    }
    stream_order_leave(&cut->place);
    return cut->result;
}
