/* Steps aside for any other user of the GPU, which knows nothing of us. Pure.
 *
 * The driver gives the GPU to one program at a time, for a slice of about 2 ms or until it runs out
 * of work. So another program is delayed by whatever we have queued, and shows itself by delaying
 * us. A probe is an event on our idle stream: it comes back at once if the GPU is ours, and late if
 * it is not, at the cost of two switches to the other program.
 *
 *   calm    Nothing has been late for a while. Work flows freely, a few milliseconds ahead.
 *           Once much has gone like that, the GPU is quiet, and long kernels are cut less finely.
 *   alert   Work goes in batches of about 1 ms, each after a prompt probe, so a newcomer waits for
 *           one batch at most. If arrivals are periodic, no batch runs into the next one, and
 *           those that end well before it are longer.
 *   away    A probe came back late. We stay off for as long as the other's work has lately taken
 *           at the least, then probe until the GPU is free.
 *           Queueing work ahead of that would help a host-bound job, but on an H200 a queued kernel
 *           preempts a frame that a probe would have waited for.
 *           Even a probe gets in between a frame and its fence, for two more switches. So while
 *           arrivals are punctual, most are not watched for: we work up to one, and stay away.
 *
 * Beside other yielding processes we are never calm, since each turn must begin with a probe and
 * end with our work done. But until something is late, a whole turn is one batch.
 *
 * In every state we take a floor of 2% of the time, as far as forecasts tell. */
#pragma once

#include <stdbool.h>

#include "shim/policy/neighbour.h"

/* Even when calm we probe this often: forecasts that were learnt on a busy GPU are never late. */
#define YIELD_CHECK_NS (500 * MS)

/* Yielding processes that overlap take each other for a program to avoid, so a turn must outlast a
 * slow host and a short forecast. */
#define YIELD_LINGER_NS (1 * MS)

#define YIELD_LONGEST_TURN_NS (40 * MS)

struct yield {
    struct neighbour other;
    int64_t shrugged_ns; /* lateness up to this much has proved to be our own */

    int64_t undisturbed_ns; /* of our work, since the last suspicion or long pause */

    int64_t unwatched_ns; /* of a newcomer's first frame, which ran before we probed */
    int64_t cleared_ns;   /* when the last prompt probe came back */
    bool batch_begun;
    bool ran_since_away;
    int64_t glanced_ns, glances_paid_ns; /* the latter is when all so far will have been earned */

    int64_t company_until_ns;
    int64_t turn_from_ns, turn_worked_ns; /* the latter is its first launch, if later */
    int64_t leeway_ns, kept_until_ns;
    bool just_launched;

    int64_t floor_credit_ns, floor_at_ns, launched_ns;
    bool on_floor;
};

/* What the next launch finds. */
struct yield_view {
    int64_t now;
    int64_t until_ns; /* when our queued work is forecast to end */
    int64_t end_ns;   /* and the launch itself */
    bool in_flight;   /* some of that work, or a probe, is not known to have finished */
    bool is_piece;
    bool is_needed; /* its thread by other GPUs, which a long look would hold up too */
};

struct yield_step {
    enum { YIELD_GO, YIELD_PROBE, YIELD_DRAIN, YIELD_SLEEP } action;
    int64_t ns; /* until the next look, for the last two */
};

struct yield_step yield_next(struct yield *yield, const struct yield_view *view);

/* The launch has been admitted, whether by yield_next() or not. */
void yield_note_launch(struct yield *yield, int64_t mean_ns, int64_t now);

void yield_note_probe(struct yield *yield, int64_t sent_ns, int64_t back_ns);

/* Our work ended at `back_ns` instead of `due_ns`: perhaps another's doing, perhaps a bad forecast.
 */
void yield_note_lateness(struct yield *yield, int64_t due_ns, int64_t back_ns);

static inline bool yield_is_alert(const struct yield *yield, int64_t now)
{
    return yield->other.away || now < yield->other.alert_until_ns ||
           now < yield->company_until_ns || now - yield->cleared_ns > YIELD_CHECK_NS;
}

/* Whether no program has disturbed our work of late. Other yielding processes do not count. */
bool yield_is_quiet(const struct yield *yield, int64_t now);

/* Two such pieces are as much as a calm job of short kernels keeps queued. */
#define YIELD_QUIET_PIECE_NS (8 * MS)

/* Whether the GPU has lately been anyone else's too. */
#define YIELD_REMEMBERED_NS (60 * SECOND)
static inline bool yield_is_shared(const struct yield *yield, int64_t now)
{
    return now < yield->company_until_ns ||
           (yield->other.seen_ns && now - yield->other.seen_ns < YIELD_REMEMBERED_NS);
}

/* Another yielding process has work, and takes turns with us. */
void yield_note_company(struct yield *yield, int64_t turn_from_ns, int64_t now);

/* A launch that came `pause_ns` after our work had ended has been waiting for its turn. */
void yield_note_wait_for_turn(struct yield *yield, int64_t pause_ns, int64_t from_ns, int64_t now);

/* For how long a turn outlasts its work. A job that leaves its turns mostly idle gets less. */
static inline int64_t yield_linger(const struct yield *yield, int64_t now)
{
    return min64(max64(yield->leeway_ns, yield->kept_until_ns - now), YIELD_LINGER_NS);
}

/* Whether to offer the turn to them instead of taking this step. */
bool yield_turn_is_spent(const struct yield *yield, struct yield_step step, int64_t now);

/* Our turn has begun, and this is what the process before us knew. It may hold anything. */
void yield_take_over(struct yield *yield, const struct neighbour *other, int64_t now);

/* How long a piece of a cut launch should be while we are alert, if it follows `until_ns`. */
int64_t yield_piece_length(const struct yield *yield, int64_t until_ns, int64_t now);

/* One of them has taken it. */
void yield_note_handover(struct yield *yield);
