#include "shim/pace/rhythm.h"

#include <stdbool.h>
#include <string.h>

#define LEAST_GAPS 3

/* Until we leave in time, an arrival is only known to within one batch of our own work. */
#define TOLERANCE_NS (1 * MS)
#define SHARP_NS (300 * US)

/* Blurred sightings are read as a little early. We then leave early, which sharpens them. */
#define PULL_NS (150 * US)

#define OVERDUE_NS (800 * US)
#define MISSED_BEATS 4

static int64_t gap(const struct rhythm *rhythm, int index)
{
    return rhythm->arrivals_ns[index] - rhythm->arrivals_ns[index - 1];
}

static bool is_near(int64_t gap_ns, int64_t period_ns)
{
    int64_t tolerance_ns = min64(TOLERANCE_NS, period_ns / 4);
    return gap_ns > period_ns - tolerance_ns && gap_ns < period_ns + tolerance_ns;
}

/* The period is the mean of the largest cluster of gaps, if that holds most of them. Errors of
 * consecutive gaps cancel in the mean. */
static void fit(struct rhythm *rhythm)
{
    int most = (int)max64(LEAST_GAPS, (rhythm->count + 1) / 2) - 1;
    rhythm->period_ns = 0;
    for (int centre = 1; centre < rhythm->count; centre++) {
        int members = 0;
        int64_t sum_ns = 0;
        int64_t beat_ns = 0;
        for (int index = 1; index < rhythm->count; index++) {
            if (is_near(gap(rhythm, index), gap(rhythm, centre))) {
                members++;
                sum_ns += gap(rhythm, index);
                beat_ns = rhythm->arrivals_ns[index];
            }
        }
        if (members > most) {
            most = members;
            rhythm->period_ns = sum_ns / members;
            rhythm->beat_ns = beat_ns;
        }
    }
}

void rhythm_note(struct rhythm *rhythm, int64_t earliest_ns, int64_t latest_ns)
{
    int64_t arrival_ns = earliest_ns + (latest_ns - earliest_ns) / 2;
    int64_t expected_ns = rhythm_next(rhythm, earliest_ns);
    if (latest_ns - earliest_ns > SHARP_NS && expected_ns < latest_ns + TOLERANCE_NS)
        arrival_ns = clamp64(expected_ns - PULL_NS, earliest_ns, latest_ns);

    int64_t *arrivals = rhythm->arrivals_ns;
    if (rhythm->count == RHYTHM_ARRIVALS)
        memmove(arrivals, arrivals + 1, --rhythm->count * sizeof(*arrivals));
    arrivals[rhythm->count++] = arrival_ns;
    fit(rhythm);
}

int64_t rhythm_next(const struct rhythm *rhythm, int64_t now)
{
    if (!rhythm->period_ns)
        return INT64_MAX;
    int64_t after_ns =
        max64(now - OVERDUE_NS, rhythm->arrivals_ns[rhythm->count - 1] + TOLERANCE_NS);
    int64_t beats = (after_ns - rhythm->beat_ns) / rhythm->period_ns + 1;
    return beats > MISSED_BEATS ? INT64_MAX : rhythm->beat_ns + beats * rhythm->period_ns;
}
