#include "tests/sim/slicer.h"

static int64_t slice_end_ns(const struct slicer *slicer, int64_t now_ns)
{
    int64_t slices = (now_ns - slicer->since_ns + SLICE_NS - 1) / SLICE_NS;
    return slicer->since_ns + (slices ? slices : 1) * SLICE_NS;
}

int64_t slicer_next_change_ns(const struct slicer *slicer, uint64_t wanting, int64_t now_ns)
{
    uint64_t owner = slicer_bit(slicer->owner);
    if (slicer->state == SLICER_SWITCHING)
        return slicer->since_ns + SWITCH_NS;
    if (slicer->state != SLICER_RUNNING)
        return wanting ? now_ns : INT64_MAX;
    if (!(wanting & owner))
        return now_ns;
    return wanting == owner ? INT64_MAX : slice_end_ns(slicer, now_ns);
}

static int next_in_line(int client, uint64_t wanting)
{
    do
        client = (client + 1) % SLICER_MAX_CLIENTS;
    while (!(wanting & slicer_bit(client)));
    return client;
}

void slicer_step(struct slicer *slicer, uint64_t wanting, int64_t now_ns)
{
    slicer->since_ns = now_ns;
    if (slicer->state == SLICER_SWITCHING ||
        (slicer->state == SLICER_IDLE && (wanting & slicer_bit(slicer->owner)))) {
        slicer->state = SLICER_RUNNING;
    } else if (wanting) {
        slicer->state = slicer->state == SLICER_UNUSED ? SLICER_RUNNING : SLICER_SWITCHING;
        slicer->owner = next_in_line(slicer->owner, wanting);
    } else {
        slicer->state = SLICER_IDLE;
    }
}
