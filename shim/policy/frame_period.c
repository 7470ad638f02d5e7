#include "shim/policy/frame_period.h"

#include <string.h>

#define LEAST_GAPS 3

/* Until we leave in time, an arrival is only known to within one batch of our own work. */
#define TOLERANCE_NS (1 * MS)
#define SHARP_NS (300 * US)

/* Blurred sightings are read as a little early. We then leave early, which sharpens them. */
#define PULL_NS (300 * US)

#define PUNCTUAL_NS (200 * US)
#define TRUSTED_FOR_NS (120 * MS)

#define OVERDUE_NS (800 * US)
#define MISSED_BEATS 4

static int64_t gap(const struct frame_period *frame_period, int index)
{
    return frame_period->arrivals_ns[index] - frame_period->arrivals_ns[index - 1];
}

static bool is_near(int64_t gap_ns, int64_t period_ns)
{
    int64_t tolerance_ns = min64(TOLERANCE_NS, period_ns / 4);
    return gap_ns > period_ns - tolerance_ns && gap_ns < period_ns + tolerance_ns;
}

/* The period is the mean of the largest cluster of gaps, if that holds most of them. Errors of
 * consecutive gaps cancel in the mean. */
static void fit(struct frame_period *frame_period)
{
    int most = (int)max64(LEAST_GAPS, (frame_period->count + 1) / 2) - 1;
    frame_period->period_ns = 0;
    for (int centre = 1; centre < frame_period->count; centre++) {
        int members = 0;
        int64_t sum_ns = 0;
        int64_t beat_ns = 0;
        for (int index = 1; index < frame_period->count; index++) {
            if (is_near(gap(frame_period, index), gap(frame_period, centre))) {
                members++;
                sum_ns += gap(frame_period, index);
                beat_ns = frame_period->arrivals_ns[index];
            }
        }
        if (members > most) {
            most = members;
            frame_period->period_ns = sum_ns / members;
            frame_period->beat_ns = beat_ns;
        }
    }
}

static void add(struct frame_period *frame_period, int64_t arrival_ns)
{
    int64_t *arrivals = frame_period->arrivals_ns;
    if (frame_period->count == FRAME_PERIOD_ARRIVALS)
        memmove(arrivals, arrivals + 1, --frame_period->count * sizeof(*arrivals));
    arrivals[frame_period->count++] = arrival_ns;
    fit(frame_period);
}

void frame_period_note(struct frame_period *frame_period, int64_t earliest_ns, int64_t latest_ns)
{
    int64_t arrival_ns = earliest_ns + (latest_ns - earliest_ns) / 2;
    int64_t expected_ns = frame_period_next(frame_period, earliest_ns);
    if (latest_ns - earliest_ns > SHARP_NS && expected_ns < latest_ns + TOLERANCE_NS)
        arrival_ns = max64(min64(expected_ns, latest_ns) - PULL_NS, earliest_ns);
    bool is_punctual = latest_ns - earliest_ns <= SHARP_NS &&
                       max64(arrival_ns - expected_ns, expected_ns - arrival_ns) < PUNCTUAL_NS;
    frame_period->confirmed_ns = is_punctual ? arrival_ns : 0;
    add(frame_period, arrival_ns);
}

static bool is_confirmed_within(const struct frame_period *frame_period, int64_t ns, int64_t now)
{
    return frame_period->count == FRAME_PERIOD_ARRIVALS &&
           frame_period_next(frame_period, now) < frame_period->confirmed_ns + ns;
}

bool frame_period_is_trusted(const struct frame_period *frame_period, int64_t now)
{
    return is_confirmed_within(frame_period, TRUSTED_FOR_NS, now);
}

bool frame_period_is_steady(const struct frame_period *frame_period, int64_t now)
{
    return is_confirmed_within(frame_period, 2 * TRUSTED_FOR_NS, now);
}

void frame_period_assume(struct frame_period *frame_period, int64_t expected_ns)
{
    add(frame_period, expected_ns);
}

int64_t frame_period_next(const struct frame_period *frame_period, int64_t now)
{
    if (!frame_period->period_ns)
        return INT64_MAX;
    int64_t after_ns =
        max64(now - OVERDUE_NS, frame_period->arrivals_ns[frame_period->count - 1] + TOLERANCE_NS);
    int64_t beats = (after_ns - frame_period->beat_ns) / frame_period->period_ns + 1;
    return beats > MISSED_BEATS ? INT64_MAX
                                : frame_period->beat_ns + beats * frame_period->period_ns;
}
