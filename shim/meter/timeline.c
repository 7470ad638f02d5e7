#include "shim/meter/timeline.h"

#include <string.h>

static double busy_in(const struct timeline_piece *piece)
{
    return piece->density * (double)(piece->end_ns - piece->start_ns);
}

/* Makes room by blurring the older half in pairs. The past is never forgotten, so a kernel that
 * is audited minutes after it began still finds what ran beside it. */
static void blur_the_past(struct timeline *timeline)
{
    struct timeline_piece *pieces = timeline->pieces;
    size_t pairs = timeline->count / 4;
    for (size_t i = 0; i < pairs; i++) {
        struct timeline_piece both = {pieces[2 * i].start_ns, pieces[2 * i + 1].end_ns, 0};
        both.density = (busy_in(&pieces[2 * i]) + busy_in(&pieces[2 * i + 1])) /
                       (double)(both.end_ns - both.start_ns);
        pieces[i] = both;
    }
    memmove(&pieces[pairs], &pieces[2 * pairs], (timeline->count - 2 * pairs) * sizeof(*pieces));
    timeline->count -= (int)pairs;
}

static void insert(struct timeline *timeline, int index, struct timeline_piece piece)
{
    struct timeline_piece *place = &timeline->pieces[index];
    memmove(place + 1, place, (timeline->count++ - index) * sizeof(*place));
    *place = piece;
}

static void split(struct timeline *timeline, int index, int64_t at_ns)
{
    insert(timeline, index, timeline->pieces[index]);
    timeline->pieces[index].end_ns = at_ns;
    timeline->pieces[index + 1].start_ns = at_ns;
}

static int first_ending_after(const struct timeline *timeline, int64_t when)
{
    int index = timeline->count;
    while (index > 0 && timeline->pieces[index - 1].end_ns > when)
        index--;
    return index;
}

/* Returns the index of a piece that starts at `start_ns` and ends by `end_ns`, making it if need
 * be. Idle time between pieces becomes a piece of density 0. */
static int carve(struct timeline *timeline, int64_t start_ns, int64_t end_ns)
{
    if (timeline->count > TIMELINE_PIECES - 2)
        blur_the_past(timeline);
    struct timeline_piece *pieces = timeline->pieces;
    int index = first_ending_after(timeline, start_ns);
    if (index == timeline->count)
        insert(timeline, index, (struct timeline_piece){start_ns, end_ns, 0});
    else if (pieces[index].start_ns > start_ns)
        insert(timeline, index, (struct timeline_piece){start_ns, pieces[index].start_ns, 0});
    else if (pieces[index].start_ns < start_ns)
        split(timeline, index++, start_ns);
    if (pieces[index].end_ns > end_ns)
        split(timeline, index, end_ns);
    return index;
}

int64_t timeline_add(struct timeline *timeline, int64_t start_ns, int64_t end_ns, int64_t busy_ns)
{
    if (end_ns <= start_ns || busy_ns <= 0)
        return 0;
    double density = (double)busy_ns / (double)(end_ns - start_ns);
    double added = 0;
    while (start_ns < end_ns) {
        struct timeline_piece *piece = &timeline->pieces[carve(timeline, start_ns, end_ns)];
        added -= busy_in(piece);
        piece->density = piece->density + density < 1 ? piece->density + density : 1;
        added += busy_in(piece);
        start_ns = piece->end_ns;
    }
    return (int64_t)(added + 0.5); // NOLINT(bugprone-incorrect-roundings): never negative
}
