/* Decides which launches get marks around them. Pure.
 *
 * A mark costs the host and the GPU over a microsecond each, as much as a short kernel. So marks
 * go where an error would matter: around long, new and changeable kernels, and more often the
 * lower the cap. All others are rationed to cost well under 1% of the time. */
#include "shim/meter/meter.h"

/* A segment holds as much work as would overdraw the budget by this much. */
#define SEGMENT_DEBT_NS (250 * US)
#define MOST_SEGMENT_NS (4 * MS)
#define MOST_SEGMENT_LAUNCHES 256
#define WORTH_A_MARK_NS (45 * US)

/* A launch that follows this much quiet may be followed by as much, with nobody to close it. */
#define QUIET_NS (1 * MS)
#define SHORT_BURST 16

/* Express launches read no clock. An interpreter may take this long over each. */
#define LAUNCH_GAP_NS (100 * US)

#define SAMPLE_ONE_IN 256
#define UNBOUND_SAMPLE_ONE_IN 1024
#define SAMPLE_INTERVAL_NS (1 * MS)
#define UNBOUND_SAMPLE_INTERVAL_NS (4 * MS)
#define SAMPLES_SAVED 128
#define OPENING_INTERVAL_NS (500 * US)
#define OPENINGS_SAVED 32

/* The driver blocks at about 1,020 queued commands. A mark should not be the one that blocks. */
#define MOST_QUEUED_LAUNCHES 900

#define CAREFUL_NS (1 * SECOND)

static int64_t segment_target(share_t duty)
{
    share_t idle = SHARE_ALL - duty;
    if (share_of(MOST_SEGMENT_NS, idle) <= SEGMENT_DEBT_NS)
        return MOST_SEGMENT_NS;
    return SEGMENT_DEBT_NS * SHARE_ALL / idle;
}

static int64_t excess(const struct forecast *forecast)
{
    return forecast->peak_ns - forecast->mean_ns;
}

/* Work counts for more if it may be much longer than forecast, once it is worth a mark at all. */
static int64_t weight(int64_t forecast_ns, int64_t excess_ns, share_t duty)
{
    return forecast_ns < WORTH_A_MARK_NS ? forecast_ns
                                         : forecast_ns + share_of(excess_ns, SHARE_ALL - duty);
}

/* The gaps are random so that no period in the program can hide a kernel from sampling. */
static bool is_sampled(struct meter *meter, bool binding)
{
    if (meter->until_sample--)
        return false;
    meter->random = meter->random * 1664525 + 1013904223;
    meter->until_sample =
        (meter->random >> 16) % (2 * (binding ? SAMPLE_ONE_IN : UNBOUND_SAMPLE_ONE_IN));
    return true;
}

static bool deserves_timing(struct meter *meter, const struct lane *lane,
                            const struct forecast *forecast, bool binding, int64_t now)
{
    bool wanted = is_sampled(meter, binding) || !lane->burst ||
                  forecast_wants_timing(&meter->forecasts, forecast);
    /* Just after a sleep the host's caches are cold, which spoils the timing of short kernels. */
    return wanted && now != meter->held_until_ns &&
           ration_take(&meter->samples, now,
                       binding ? SAMPLE_INTERVAL_NS : UNBOUND_SAMPLE_INTERVAL_NS, SAMPLES_SAVED);
}

/* The last mark can start the next segment, unless it is so old that the clocks have drifted. To
 * time one launch on an idle stream, it must be as recent as the launch. */
static bool can_chain(const struct lane *lane, bool alone, int64_t now)
{
    if (!lane->chained)
        return false;
    return lane->until_ns > now || (!alone && now - lane->marked_ns < QUIET_NS);
}

static bool fills_segment(const struct lane *lane, const struct forecast *forecast, share_t duty,
                          int64_t now)
{
    const struct segment *open = &lane->open;
    int64_t target_ns = segment_target(duty);
    int64_t held_ns =
        weight(open->forecast_ns + forecast->mean_ns, open->excess_ns + excess(forecast), duty);
    /* With marks running short, segments grow with the queue. */
    if (lane->count >= LANE_MARKS / 2)
        return held_ns >= max64(target_ns, lane->forecast_ns / 4);
    return held_ns >= target_ns || open->launches + 1 >= MOST_SEGMENT_LAUNCHES ||
           (open->launches && now - open->first_ns >= max64(target_ns, QUIET_NS));
}

/* A pause may hide a long run of the launch before it, unless a mark followed that launch. */
static void note_quiet(struct meter *meter, struct lane *lane, share_t duty, int64_t now)
{
    if (lane->unwatched && share_of(now - lane->until_ns, SHARE_ALL - duty) > QUIET_NS)
        meter->careful_until_ns = now + CAREFUL_NS;
    if (lane->open.launches || lane->abandoned)
        lane->open_burst = lane->burst;
    lane->burst = 0;
    lane->abandoned = false;
}

static bool may_end_burst(const struct lane *lane)
{
    return lane->burst < lane->open_burst &&
           (lane->open_burst <= SHORT_BURST || lane->burst + 1 == lane->open_burst);
}

struct plan meter_plan(struct meter *meter, struct lane *lane, const struct forecast *forecast,
                       share_t duty, bool binding, int64_t now)
{
    bool is_open = lane->open.launches > 0;
    int64_t arrived_ns = now == meter->held_until_ns ? meter->held_from_ns : now;
    if (arrived_ns - lane->launched_ns > QUIET_NS + lane->express_taken * LAUNCH_GAP_NS)
        note_quiet(meter, lane, duty, arrived_ns);
    if (now < lane->context->retry_ns)
        return (struct plan){.watched = false};
    if (lane->count > LANE_MARKS - 4 || (lane->count && lane->launches > MOST_QUEUED_LAUNCHES))
        return (struct plan){.watched = true,
                             .open = !is_open && !lane->chained && lane->count < LANE_MARKS - 1};

    int64_t own = weight(forecast->mean_ns, excess(forecast), duty);
    struct plan plan = {.watched = true};
    plan.alone =
        forecast_is_unknown(forecast) || forecast->awaits || forecast->piece ||
        meter->launches_block ||
        (lane->count < LANE_MARKS / 2 &&
         (own >= segment_target(duty) || deserves_timing(meter, lane, forecast, binding, now)));
    plan.close_first = is_open && plan.alone;
    plan.open = !is_open && !can_chain(lane, plan.alone, now);
    plan.close = plan.alone || may_end_burst(lane) || fills_segment(lane, forecast, duty, now);

    /* Forecasts alone say too little of how streams overlap. */
    if (binding && forecast->mean_ns >= WORTH_A_MARK_NS &&
        meter->until_ns > max64(lane->until_ns, now))
        meter->careful_until_ns = max64(meter->careful_until_ns, now + CAREFUL_NS / 10);

    /* A program that waits after every short kernel would need two marks for each. */
    bool harmless =
        forecast->mean_ns + share_of(excess(forecast), SHARE_ALL - duty) < SEGMENT_DEBT_NS;
    if (plan.open && !plan.close && harmless && now >= meter->careful_until_ns &&
        !ration_take(&meter->openings, now, OPENING_INTERVAL_NS, OPENINGS_SAVED))
        return (struct plan){.watched = false};
    return plan;
}

int64_t meter_segment_room(const struct lane *lane, share_t duty)
{
    return segment_target(duty) - lane->open.forecast_ns;
}

bool meter_wants_calibration(struct lane *lane)
{
    unsigned timed = lane->context->timed_alone++;
    return timed < 8 || timed % 64 == 0;
}

void meter_note_wait(struct meter *meter, share_t duty, int64_t from_ns, int64_t now)
{
    int64_t unforeseen_ns = now - max64(from_ns, meter->until_ns);
    if (share_of(unforeseen_ns, SHARE_ALL - duty) > SEGMENT_DEBT_NS)
        meter->careful_until_ns = now + CAREFUL_NS;
}
