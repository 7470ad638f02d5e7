#include "shim/meter/lane.h"

/* A segment that the host left open for longer than this has most likely been idle for the rest,
 * unless its launch blocked. */
#define BELIEVED_OPEN_NS (2 * MS)

static void subtract(struct lane *lane, const struct segment *segment)
{
    lane->launches -= segment->launches;
    lane->forecast_ns -= segment->forecast_ns;
    lane->excess_ns -= segment->excess_ns;
}

bool lane_remove(struct lane *lane, struct charge charge)
{
    struct segment *open = &lane->open;
    if (!open->launches || open->first_ns > charge.at_ns)
        return false;
    open->launches--;
    open->forecast_ns -= charge.forecast_ns;
    open->excess_ns -= charge.excess_ns;
    open->debit_ns -= charge.debit_ns;
    lane->launches--;
    lane->forecast_ns -= charge.forecast_ns;
    lane->excess_ns -= charge.excess_ns;
    if (!open->launches)
        *open = (struct segment){0};
    return true;
}

struct mark *lane_push_mark(struct lane *lane, CUevent event, int64_t now)
{
    struct mark *mark = lane_mark(lane, lane->count++);
    *mark = (struct mark){
        .event = event,
        .earliest_ns = now,
        .recorded_ns = now,
        .due_ns = lane->loaded ? 0 : max64(now, lane->until_ns),
        .segment = lane->open,
    };
    lane->open = (struct segment){0};
    /* Where threads share a stream, the mark may get there before launches that it was to follow.
     * Those then fall into the next segment, which must not count as empty. */
    if (lane->submitting) {
        /* A stand-in alone shows no work: that call may be held up, or never return. */
        mark->segment.in_call = segment_has_real_launch(&mark->segment);
        mark->segment.mixed = true;
        lane_add(lane, &mark->segment.work, (struct charge){.at_ns = now});
        lane->open.mixed = lane->open.overtaken = lane->open.stand_in = true;
    }
    lane->marked_ns = now;
    lane->chained = true;
    lane->loaded = false;
    return mark;
}

struct segment lane_take_open(struct lane *lane)
{
    struct segment segment = lane->open;
    subtract(lane, &segment);
    lane->open = (struct segment){0};
    lane->chained = false;
    return segment;
}

struct mark lane_take_oldest(struct lane *lane)
{
    struct mark mark = *lane_mark(lane, 0);
    subtract(lane, &mark.segment);
    lane->oldest++;
    lane->count--;
    lane->stalled = false;
    return mark;
}

struct mark lane_take_newest(struct lane *lane)
{
    struct mark mark = *lane_mark(lane, --lane->count);
    subtract(lane, &mark.segment);
    lane->chained = false;
    return mark;
}

static int64_t forecast_end(const struct segment *segment, int64_t stream_free_ns)
{
    if (!segment->launches)
        return stream_free_ns;
    int64_t start_ns = max64(stream_free_ns, max64(segment->first_ns, segment->after_ns));
    return max64(start_ns + segment->forecast_ns, segment->soonest_end_ns);
}

void lane_reforecast(struct lane *lane)
{
    int64_t until_ns = lane->done.host_ns;
    for (unsigned i = 0; i < lane->count; i++)
        until_ns = forecast_end(&lane_mark(lane, i)->segment, until_ns);
    lane->until_ns = forecast_end(&lane->open, until_ns);
}

int64_t lane_unbilled_since(struct lane *lane, bool launches_block, int64_t now)
{
    const struct segment *segment = lane->count ? &lane_mark(lane, 0)->segment : &lane->open;
    if (!segment->launches)
        return now;
    int64_t closed_ns = lane->count ? lane_mark(lane, 0)->recorded_ns : now;
    int64_t start_ns = max64(lane->done.host_ns, segment->first_ns);
    return launches_block ? start_ns : max64(start_ns, closed_ns - BELIEVED_OPEN_NS);
}

struct backlog lane_backlog(struct lane *lane, const struct work *next, bool next_is_unknown,
                            int64_t now)
{
    struct backlog backlog = {.forecast_ns = lane->forecast_ns, .excess_ns = lane->excess_ns};
    if (!lane->count)
        return backlog;

    /* Behind a pending opening mark nothing of ours runs yet, so nothing is late. */
    const struct mark *oldest = lane_mark(lane, 0);
    backlog.behind_ns = lane->forecast_ns - oldest->segment.forecast_ns;
    if (oldest->segment.launches) {
        int64_t due_ns = forecast_end(&oldest->segment, lane->done.host_ns);
        backlog.overdue_ns = now - max64(due_ns, oldest->recorded_ns);
        backlog.repeats = oldest->segment.work.code == next->code;
        backlog.fills_gpu = work_fills_gpu(&oldest->segment.work);
    }
    uint64_t kinds = lane->open.kinds;
    for (unsigned i = 0; i < lane->count; i++)
        kinds |= lane_mark(lane, i)->segment.kinds;
    backlog.repeat_untimed = next_is_unknown && (kinds & work_kind_bit(next));
    return backlog;
}
