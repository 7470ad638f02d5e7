#include "shim/gpu/round_robin.h"

#include "shim/policy/yield.h"
#include "shim/process/state_file.h"

/* A turn outlasts its work by this much, for a program that waits for each kernel. */
#define LINGER_NS (150 * US)

#define SWITCH_NS (170 * US)

/* A sleep overshoots by about this much. */
#define WAKE_EARLY_NS (70 * US)
#define POLL_NS (100 * US)
#define LONGEST_POLL_NS (400 * US) /* the last piece of a launch ends long before its forecast */

/* A place in the queue is kept for this long past the time of waking. */
#define PLACE_KEPT_NS (1 * MS)

/* Longer turns are waited for only by those whose own kernels are as long. */
#define PATIENCE_NS (60 * MS)

/* A yielding process waits for a whole turn of each of so many others. */
enum { MOST_AWAITED = 16 };

/* Those further back look less often, or a crowd would spend the processors on looking. */
enum { SHORT_QUEUE = 4 };

/* A turn's work starts late, as the GPU has to turn to us. Forecasts lack that until an audit. */
static int64_t unforeseen(const struct round_robin *turn, struct turn_view view)
{
    return view.billed_until_ns < turn->from_ns ? SWITCH_NS : 0;
}

static void hold_until(struct round_robin *turn, int64_t until_ns)
{
    turn->row->own.turn_until_ns = turn->until_ns = until_ns;
    row_publish(turn->row, false);
}

/* A yielding process mostly hands its turn over without lingering, and may extend it until the last
 * moment. So we watch for its end, and never begin early. */
static int64_t wait_for_end(struct turn_view view, int64_t left_ns)
{
    if (!view.among_yielders)
        return left_ns - WAKE_EARLY_NS;
    return left_ns > 0 ? clamp64(left_ns - YIELD_LINGER_NS - SWITCH_NS, POLL_NS, LONGEST_POLL_NS)
                       : 0;
}

static int64_t wait_for(const struct round_robin *turn, struct turn_view view,
                        const struct shared_state *shared, const struct shared_row *peer,
                        int64_t deadline_ns)
{
    const struct row *row = turn->row;
    const struct shared_row *own = &row->own;
    if (peer == &row->view.rows[row->index] || peer->gpu != own->gpu ||
        !peer->yields != !own->yields)
        return 0;
    int64_t now = view.now;
    int64_t until_ns = peer->turn_until_ns;
    int64_t wait_ns =
        until_ns > now && until_ns <= deadline_ns ? wait_for_end(view, until_ns - now) : 0;
    if (wait_ns > 0 &&
        (until_ns < now + PATIENCE_NS || shared_row_is_live(shared, &row->view, peer, NULL)))
        return wait_ns;
    return peer->queued_until_ns > now && peer->queued_since_ns < turn->queued_since_ns ? POLL_NS
                                                                                        : 0;
}

static int find_predecessor(const struct round_robin *turn)
{
    const struct row *row = turn->row;
    int found = -1;
    int64_t latest_ns = turn->from_ns;
    for (int index = 0; index < row->view.count; index++) {
        const struct shared_row *peer = &row->view.rows[index];
        if (index != row->index && peer->gpu == row->own.gpu && peer->yields &&
            peer->turn_until_ns > latest_ns) {
            latest_ns = peer->turn_until_ns;
            found = index;
        }
    }
    return found;
}

/* We publish our place before we look at the others', and take the turn before we give up the
 * place. So of two that arrive together, one nearly always sees the other. */
int64_t round_robin_wait(struct round_robin *turn, struct turn_view view, int64_t forecast_ns)
{
    int64_t now = view.now;
    struct row *row = turn->row;
    struct shared_row *own = &row->own;
    if (!view.takes_turns || now < turn->until_ns) {
        turn->queued_since_ns = 0;
        return 0;
    }
    bool has_place = turn->queued_since_ns && own->queued_until_ns > now + PLACE_KEPT_NS / 2;
    if (!turn->queued_since_ns)
        turn->queued_since_ns = now;
    own->queued_since_ns = turn->queued_since_ns;
    own->queued_until_ns = now + PLACE_KEPT_NS;
    const struct shared_state *shared = has_place || row_publish(row, false) ? row_look(row) : NULL;
    if (!shared || shared->openings != row->opening) {
        turn->queued_since_ns = 0;
        return 0;
    }

    int64_t patience_ns =
        view.among_yielders ? min64(view.peers, MOST_AWAITED) * YIELD_LONGEST_TURN_NS : 0;
    int64_t deadline_ns = turn->queued_since_ns + max64(PATIENCE_NS + patience_ns, 3 * forecast_ns);
    int64_t wait_ns = 0, ahead = 0;
    for (int index = 0; now < deadline_ns && index < row->view.count; index++) {
        int64_t ns = wait_for(turn, view, shared, &row->view.rows[index], deadline_ns);
        wait_ns = max64(wait_ns, ns);
        ahead += ns > 0;
    }
    if (ahead > SHORT_QUEUE)
        wait_ns = max64(wait_ns, min64((ahead - SHORT_QUEUE) * LINGER_NS, deadline_ns - now));
    if (wait_ns) {
        own->queued_until_ns = now + wait_ns + PLACE_KEPT_NS;
    } else {
        own->turn_until_ns = turn->until_ns = now + max64(view.linger_ns, LINGER_NS);
        own->queued_until_ns = turn->queued_since_ns = 0;
        turn->predecessor = view.among_yielders ? find_predecessor(turn) : -1;
        turn->from_ns = now;
    }
    row_publish(row, false);
    return wait_ns;
}

void round_robin_extend(struct round_robin *turn, struct turn_view view, int64_t until_ns)
{
    until_ns += max64(view.linger_ns, LINGER_NS) + unforeseen(turn, view);
    if (view.takes_turns && until_ns > turn->until_ns + LINGER_NS / 3)
        hold_until(turn, until_ns);
}

void round_robin_leave_word(const struct round_robin *turn, const struct neighbour *neighbour)
{
    const struct row *row = turn->row;
    const struct shared_state *shared = state_file_get_unchecked();
    if (shared && shared->openings == row->opening)
        shared_write(shared, SHARED_AT(neighbours[row->index]), neighbour, sizeof(*neighbour));
}

/* The turn has only just been taken, so the file was in order a moment ago. */
bool round_robin_read_word(struct round_robin *turn, struct neighbour *neighbour)
{
    int index = turn->from_ns ? turn->predecessor : -1;
    const struct shared_state *shared = index >= 0 ? state_file_get_unchecked() : NULL;
    turn->predecessor = -1;
    return shared &&
           shared_read(shared, SHARED_AT(neighbours[index]), neighbour, sizeof(*neighbour));
}

void round_robin_end(struct round_robin *turn, struct turn_view view, int64_t until_ns)
{
    turn->queued_since_ns = 0;
    if (turn->until_ns > view.now)
        hold_until(turn, until_ns + unforeseen(turn, view));
}
