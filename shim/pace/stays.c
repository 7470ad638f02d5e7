#include "shim/pace/stays.h"

void stays_note(struct stays *stays, int64_t length_ns)
{
    stays->lengths_ns[stays->count++ % STAYS_KEPT] = length_ns;
}

int64_t stays_shortest(const struct stays *stays)
{
    int64_t shortest_ns = stays->lengths_ns[0];
    for (unsigned i = 1; i < STAYS_KEPT && i < stays->count; i++)
        shortest_ns = min64(shortest_ns, stays->lengths_ns[i]);
    return shortest_ns;
}

/* One in four is cut, to each number of eighths in turn. */
int64_t stays_to_try(const struct stays *stays)
{
    unsigned count = stays->count;
    int64_t eighths = count < STAYS_KEPT || count % 4 ? 8 : count / 4 * 3 % 7 + 1;
    return stays_shortest(stays) * eighths / 8;
}
