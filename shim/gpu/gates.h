/* Paces work that the host has already queued. Any thread may call.
 *
 * The host cannot always be kept waiting: a running kernel may be waiting for it, or the user for
 * Ctrl-C. A launch then goes into its stream behind a gate, which holds the stream and is not busy
 * time. While there are gates, a thread of ours, the keeper, watches the streams reach them and
 * opens each as the cap allows. It calls no CUDA and waits for no lock that is held across CUDA,
 * since the program may be inside the driver, waiting for that very stream.
 *
 * So the keeper cannot audit, and has a budget of its own. It bills each stretch of time that ends
 * with a stream reaching a gate, and none that ends with an opening: a stream may spend that
 * waiting for the gated one. The way to a stream's first gate may hold a long copy or wait, and is
 * then billed by the forecasts. Later ones never are, or kernels that grow would escape the cap.
 * The meter later bills the same work exactly, less the time that gates were shut. */
#pragma once

#include "shim/base/lock.h"
#include "shim/driver/gate_words.h"
#include "shim/meter/stream.h"
#include "shim/policy/budget.h"

enum gate_kind {
    GATE_NONE,
    GATE_FOR_DEBT,
    GATE_FOR_ADVANCE, /* the same, but gates_grant_advance() opens it too */
    GATE_FOR_BREAK,   /* in a long burst of work that is paid for */
};

struct gate {
    enum gate_kind kind;
    struct gate_page page;
    CUcontext context;
    struct gate_account *account; /* of its stream */
    unsigned segment;             /* that it lies in */
    int64_t work_ns;              /* forecast since the stream's last gate, */
    unsigned launches;            /* for this many */
    int64_t most_ns;              /* that the stream can be busy on its way there */
    int64_t due_ns;               /* when the stream is forecast to reach it */

    bool is_for_cutting; /* without that, the host would have been held instead */

    bool passes_pause;
    uint32_t ticket;
    int64_t queued_ns, reached_ns;
    int64_t seen_ns; /* reached by then for certain; the other is an estimate */
};

struct gates {
    bool (*visit)(void *gpu); /* brings the limits up to date, if it can without waiting */
    void *gpu;

    /* Set without the lock, since a signal handler that exits does so. They order nothing. */
    _Atomic share_t duty;
    atomic_bool pause_wanted, advance_granted;
    atomic_bool is_awaited; /* the program has begun a wait since the latest gate */
    atomic_bool was_interrupted, has_relented; /* in this pause */

    struct lock lock; /* guards all below; no handler runs on a thread that holds it */
    enum { KEEPER_NONE, KEEPER_STARTING, KEEPER_RUNNING } keeper;
    bool halted;
    struct budget budget;
    int64_t busy_from_ns, billed_ns;

    /* To show while the meter has no news. Any thread may read them. */
    _Atomic int64_t busy_ns, longest_ns;
    int64_t deferrable_ns, deferrable_until_ns;
    uint32_t tickets;
    atomic_int owing; /* the gates that are not for a break; any thread may read it */
    int used;
    struct gate each[GATE_WORDS];
};

/* How things stand if the keeper has to take over the pacing now. */
struct handover {
    int64_t busy_ns;
    int64_t credit_ns;     /* after all that has run, and nothing that has yet to */
    int64_t deferrable_ns; /* left to the meter if the running kernel ends by the next time: */
    int64_t deferrable_until_ns;
};

/* Makes sure that the keeper runs, and gives the gate its ticket. Returns its index among the
 * page's words, or -1. The caller holds no lock, and then queues the gate or cancels it. */
int gates_add(struct gates *gates, struct gate *gate, struct handover handover);
void gates_cancel(struct gates *gates, int index, uint32_t ticket);

/* Once a context has ended; any of the GPU's if it is NULL. */
void gates_forget_context(struct gates *gates, CUcontext context);

void gates_follow_limits(struct gates *gates, share_t duty, bool halted);
void gates_grant_advance(struct gates *gates);

/* The program is about to wait for the GPU. */
static inline void gates_note_wait(struct gates *gates)
{
    if (gates->owing)
        gates->is_awaited = true;
}
