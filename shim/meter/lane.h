/* One stream's launches, cut into segments by marks. Pure; the GPU's lock guards it.
 *
 * A mark is an event of ours in the stream. It ends one segment and, if only launches follow,
 * starts the next. A mark that ends no launches is an opening mark. */
#ifndef SHIM_METER_LANE_H
#define SHIM_METER_LANE_H

#include "shim/meter/context.h"
#include "shim/meter/forecast.h"
#include "shim/pace/runahead.h"

#define LANE_MARKS 32

/* What one launch added to its segment. */
struct charge {
    int64_t forecast_ns, excess_ns, debit_ns;
    int64_t at_ns;
};

struct segment {
    struct work work; /* of the first launch */
    uint64_t kinds;   /* a bit for each kind of launch in it; kinds may share a bit */
    unsigned launches;
    bool mixed;     /* it holds more than one kind */
    bool alone;     /* one launch, closed at once; unless it blocked, last_ns is its return */
    bool overtaken; /* it raced another thread's call, so it ends once its launches are made */
    bool stand_in;  /* its first launch stands for those that a mark may have overtaken */
    bool in_call;   /* it was closed during the call that made one of its launches */
    bool may_lack;  /* its mark may have overtaken a launch that no later segment holds */
    bool untimed;   /* it holds a kind of launch that has never been timed */
    bool awaits;    /* it may be waiting for a later launch */
    int64_t forecast_ns;
    int64_t excess_ns;
    int64_t debit_ns;
    int64_t first_ns, last_ns; /* host times of its launches */
    int64_t soonest_end_ns;    /* had the stream been idle, given when each launch came */
    int64_t after_ns;          /* when the event that it waits for is forecast to happen */
    int64_t spun_ns;           /* the CPU time of a lone launch that blocked */
};

enum mark_purpose {
    MARK_PLAIN,
    MARK_CALIBRATES, /* it directly follows another mark, to show what an event costs */
    MARK_PROBES,     /* it goes into an idle stream, to show whether another program has the GPU */
};

struct mark {
    CUevent event;
    int64_t earliest_ns; /* it has not happened before this */
    int64_t recorded_ns; /* when cuEventRecord() returned */
    int64_t due_ns;      /* when the stream was forecast to reach it; 0 if that is not known */
    enum mark_purpose purpose;
    struct segment segment;
};

/* A null stream is given as CU_STREAM_LEGACY or CU_STREAM_PER_THREAD. */
struct lane_key {
    CUstream stream;
    CUcontext context;
    uint64_t thread; /* 0 unless the stream is per-thread */
};

static inline bool lane_keys_equal(struct lane_key a, struct lane_key b)
{
    return a.stream == b.stream && a.context == b.context && a.thread == b.thread;
}

struct lane {
    struct context *context; /* NULL while the lane is unused */
    CUstream stream;
    unsigned generation; /* changes when the lane is retired */
    uint64_t launcher;   /* the thread that last launched */
    unsigned submitting; /* launches that are entered but may not have reached the driver */
    bool recording;      /* a thread is recording the newest mark, without the lock */
    bool chained;        /* only launches of the open segment follow the newest mark */
    bool loaded;         /* a copy or a wait has been queued since the newest mark */
    bool blocking;       /* it is the legacy stream, or one that takes turns with that */
    bool stalled;        /* we gave up waiting for the oldest mark */

    bool abandoned; /* its open segment was written off for lack of a mark */
    bool unwatched; /* its latest launch went outside any segment */

    /* Launches since the stream was last quiet, and how many came before that if they were left
     * open. */
    unsigned burst, open_burst;

    int64_t launched_ns;
    int64_t marked_ns;
    int64_t until_ns; /* when its work is forecast to end */
    int64_t after_ns; /* likewise for the event that its next launch waits for */

    struct segment open;
    unsigned express_launches; /* what is left of the allowance (express.h) */
    unsigned express_taken;
    int64_t express_ns;

    /* Sums over the open segment and those of the marks. */
    unsigned launches;
    int64_t forecast_ns;
    int64_t excess_ns;

    struct moment done; /* of the last mark that was audited */
    int64_t done_recorded_ns;

    unsigned oldest, count;
    struct mark marks[LANE_MARKS];
};

/* More threads than any GPU holds at once: no later kernel could start beside these. */
static inline bool work_fills_gpu(const struct work *work)
{
    return work->threads >= 1 << 19;
}

static inline uint64_t work_kind_bit(const struct work *work)
{
    return UINT64_C(1) << (((uintptr_t)work->code + work->shape) * 0x9e3779b97f4a7c15 >> 58);
}

static inline bool segment_has_real_launch(const struct segment *segment)
{
    return segment->launches > (segment->stand_in ? 1 : 0);
}

static inline struct mark *lane_mark(struct lane *lane, unsigned age_order)
{
    return &lane->marks[(lane->oldest + age_order) % LANE_MARKS];
}

static inline bool lane_is_idle(const struct lane *lane)
{
    return !lane->count && !lane->open.launches;
}

static inline void lane_add(struct lane *lane, const struct work *work, struct charge charge)
{
    struct segment *open = &lane->open;
    if (!open->launches)
        *open = (struct segment){.work = *work, .first_ns = charge.at_ns};
    open->mixed |= open->work.code != work->code || open->work.shape != work->shape;
    open->kinds |= work_kind_bit(work);
    open->launches++;
    open->forecast_ns += charge.forecast_ns;
    open->excess_ns += charge.excess_ns;
    open->debit_ns += charge.debit_ns;
    open->last_ns = charge.at_ns;
    open->soonest_end_ns = max64(open->soonest_end_ns, charge.at_ns) + charge.forecast_ns;
    lane->launches++;
    lane->forecast_ns += charge.forecast_ns;
    lane->excess_ns += charge.excess_ns;
}

/* Undoes lane_add() for a launch that failed. False if its segment has been closed since. */
bool lane_remove(struct lane *lane, struct charge charge);

/* Ends the open segment with a new mark. There must be room. */
struct mark *lane_push_mark(struct lane *lane, CUevent event, int64_t now);

/* These remove a segment from the lane and return it. */
struct segment lane_take_open(struct lane *lane);
struct mark lane_take_oldest(struct lane *lane);

/* Undoes lane_push_mark(), when the event could not be recorded. */
struct mark lane_take_newest(struct lane *lane);

/* Corrects until_ns from what the audit has found. */
void lane_reforecast(struct lane *lane);

/* Since when unaudited work may have been running; `now` if none has. */
int64_t lane_unbilled_since(struct lane *lane, bool launches_block, int64_t now);

struct backlog lane_backlog(struct lane *lane, const struct work *next, bool next_is_unknown,
                            int64_t now);

#endif
