#include "shim/gpu/gates.h"

#include <stdlib.h>
#include <sys/prctl.h>

#include "shim/base/poll.h"
#include "shim/base/signals.h"

/* Long enough for the GPU to turn to another process. */
#define BREAK_NS (110 * US)

#define SLACK_NS (500 * US)
#define BANK_NS (2 * MS)

#define LEAST_POLL_NS (30 * US)
#define MOST_POLL_NS (20 * MS)
#define OVERSLEEP_NS (150 * US)
#define VISIT_NS (10 * MS)

/* Whoever holds the GPU's lock for so long may be in the driver, waiting for a gated stream. The
 * end of a pause could not be learnt then, so the pause gives way. */
#define MOST_MISSED_VISITS 100

/* Starting a thread takes some microseconds. */
#define START_POLL_NS (20 * US)

static struct gate_words *words_of(const struct gates *gates, const struct gate *gate)
{
    return &gate->page.words[gate - gates->each];
}

static void open_gate(struct gates *gates, struct gate *gate, int64_t now)
{
    /* The audit reads the account once an event behind the gate has happened. */
    if (gate->reached_ns) {
        gate->account->shut_ns[gate->segment % STREAM_SEGMENTS] += now - gate->reached_ns;
        gate->account->moved_ns = gates->busy_from_ns = now;
        gate->account->is_shut = false;
    }
    gate->account->gates--;
    gate->account->owing -= gate->kind != GATE_FOR_BREAK;
    words_of(gates, gate)->opened = gate->ticket;
    gates->owing -= gate->kind != GATE_FOR_BREAK;
    gate->kind = GATE_NONE;
}

/* The stream may have idled until the gate was queued, so only the rest is certainly busy time. */
static void note_arrival(struct gates *gates, struct gate *gate, int64_t at_ns)
{
    at_ns = gate->reached_ns = max64(at_ns, gate->queued_ns);
    int64_t most_ns = clamp64(at_ns - gates->busy_from_ns, 0, gate->most_ns);
    int64_t billed_ns = clamp64(gate->work_ns, at_ns - gate->queued_ns, most_ns);
    budget_debit(&gates->budget, billed_ns);
    gates->billed_ns += billed_ns;
    gate->account->last_run_ns = billed_ns;
    gate->account->is_shut = true;
    if (gate->launches == 1 && gate->kind != GATE_FOR_BREAK)
        gates->longest_ns = max64(gates->longest_ns, billed_ns);
    if (at_ns < gates->deferrable_until_ns)
        budget_debit(&gates->budget, -gates->deferrable_ns);
    gates->deferrable_until_ns = 0;
    gates->busy_from_ns = max64(gates->busy_from_ns, at_ns);
}

/* For a gate that has been reached; 0 or less opens it. */
static int64_t time_left(const struct gates *gates, const struct gate *gate, int64_t now)
{
    if (gate->kind == GATE_FOR_BREAK)
        return gate->seen_ns + BREAK_NS - now;
    if (gate->kind == GATE_FOR_ADVANCE && gates->advance_granted)
        return 0;
    if (gates->halted && !gate->passes_pause)
        return VISIT_NS;
    if (gates->budget.duty == SHARE_ALL || budget_credit(&gates->budget, now) > -SLACK_NS)
        return 0;
    return budget_paid_at(&gates->budget, now) - now;
}

/* Looks closely around the time that is expected, and always often enough to bill within 2%. Work
 * that has never been timed is expected to be as long as the last. */
static int64_t time_to_look(const struct gate *gate, int64_t now)
{
    const struct gate_account *account = gate->account;
    if (account->is_shut)
        return MOST_POLL_NS;
    int64_t from_ns = max64(gate->queued_ns, account->moved_ns);
    int64_t due_ns =
        max64(gate->due_ns, account->moved_ns + (gate->work_ns ?: account->last_run_ns));
    return min64(llabs(due_ns - now) / 3, (max64(due_ns, now) - from_ns) / 24);
}

/* Arrivals since the last look are put at `seen_ns`. */
static void tend(struct gates *gates, int64_t seen_ns, int64_t now)
{
    bool any_shut = false;
    for (struct gate *gate = gates->each; gate < gates->each + gates->used; gate++) {
        if (gate->kind && !gate->reached_ns && words_of(gates, gate)->reached == gate->ticket) {
            note_arrival(gates, gate, seen_ns);
            gate->seen_ns = now;
            budget_trim(&gates->budget, now, now);
        }
        if (!gate->kind || !gate->reached_ns)
            continue;
        any_shut = true;
        gate->account->moved_ns = now;
        if (time_left(gates, gate, now) <= 0)
            open_gate(gates, gate, now);
    }
    gates->busy_ns = gates->billed_ns + (any_shut ? 0 : now - gates->busy_from_ns);
    while (gates->used && !gates->each[gates->used - 1].kind)
        gates->used--;
}

static int64_t time_to_sleep(const struct gates *gates, int64_t now)
{
    int64_t sleep_ns = MOST_POLL_NS;
    for (const struct gate *gate = gates->each; gate < gates->each + gates->used; gate++)
        if (gate->kind)
            sleep_ns = min64(sleep_ns, gate->reached_ns ? time_left(gates, gate, now)
                                                        : time_to_look(gate, now));
    return max64(sleep_ns, LEAST_POLL_NS);
}

/* An interrupted program may wait for its work before it looks at its flag. Uncut, that work would
 * have been let through whole or never queued. So once in a pause, it runs on under the cap. */
static void relent_if_awaited(struct gates *gates, int64_t now)
{
    if (signals_grace_from(now))
        gates->was_interrupted = true;
    if (!gates->was_interrupted || !gates->is_awaited || gates->has_relented)
        return;
    bool relents = false;
    for (const struct gate *gate = gates->each; gate < gates->each + gates->used; gate++)
        relents |= gate->kind && gate->is_for_cutting;
    for (struct gate *gate = gates->each; gate < gates->each + gates->used; gate++)
        gate->passes_pause = relents;
    gates->has_relented = relents;
}

/* A pause keeps gates shut for as long as it lasts, so a signal that ends it has to be noticed. */
static void *keep(void *argument)
{
    struct gates *gates = argument;
    struct long_stay stay = {0};
    prctl(PR_SET_TIMERSLACK, 1UL);
    int64_t looked_ns = os_now();
    int64_t sleep_ns = 0;
    int missed_visits = 0;
    int64_t visit_due_ns = looked_ns + VISIT_NS;
    for (bool running = true; running;) {
        poll_sleep(sleep_ns);
        if (looked_ns + sleep_ns >= visit_due_ns) {
            missed_visits = gates->visit(gates->gpu) ? 0 : missed_visits + 1;
            visit_due_ns = looked_ns + sleep_ns + VISIT_NS;
        }
        lock_take(&gates->lock);
        int64_t now = os_now();
        share_t duty = gates->duty;
        if (duty != gates->budget.duty)
            budget_set_duty(&gates->budget, duty, 0, now);
        gates->halted = gates->pause_wanted && missed_visits < MOST_MISSED_VISITS;
        if (gates->halted)
            relent_if_awaited(gates, now);
        /* A much longer sleep was a stop of the process, which is not billed. */
        tend(gates, looked_ns + min64(now - looked_ns, sleep_ns + OVERSLEEP_NS) / 2, now);
        sleep_ns = time_to_sleep(gates, now);
        looked_ns = now;
        bool halted = gates->halted;
        running = gates->used > 0 || gates->keeper == KEEPER_STARTING;
        if (!running)
            gates->keeper = KEEPER_NONE;
        lock_release(&gates->lock);
        signals_stay_lasts(&stay, halted ? SECOND : 0);
    }
    signals_end_stay(&stay);
    return NULL;
}

/* False while another thread is starting it. */
static bool settle_keeper_and_lock(struct gates *gates)
{
    lock_take(&gates->lock);
    if (gates->keeper == KEEPER_NONE) {
        gates->keeper = KEEPER_STARTING;
        lock_release(&gates->lock);
        bool started = thread_start(keep, gates);
        lock_take(&gates->lock);
        gates->keeper = started ? KEEPER_RUNNING : KEEPER_NONE;
    }
    if (gates->keeper != KEEPER_STARTING)
        return true;
    lock_release(&gates->lock);
    return false;
}

static void take_over(struct gates *gates, struct handover handover, int64_t now)
{
    budget_init(&gates->budget, BANK_NS, now);
    budget_set_duty(&gates->budget, gates->duty, 0, now);
    budget_debit(&gates->budget, -handover.credit_ns);
    gates->busy_from_ns = now;
    gates->busy_ns = gates->billed_ns = handover.busy_ns;
    gates->deferrable_ns = handover.deferrable_ns;
    gates->deferrable_until_ns = handover.deferrable_until_ns;
}

int gates_add(struct gates *gates, struct gate *gate, struct handover handover)
{
    THREAD_DEFER_SIGNALS;
    POLL_UNTIL(settle_keeper_and_lock(gates), poll_sleep(START_POLL_NS), POLL_FOR_EVER);
    int index = 0;
    while (index < GATE_WORDS && gates->each[index].kind)
        index++;
    if (index == GATE_WORDS || gates->keeper != KEEPER_RUNNING) {
        lock_release(&gates->lock);
        return -1;
    }
    gate->queued_ns = os_now();
    gate->ticket = ++gates->tickets;
    gate->page.words[index].opened = gate->ticket - 1;
    gate->account->gates++;
    gate->account->owing += gate->kind != GATE_FOR_BREAK;
    if (gate->kind != GATE_FOR_BREAK && gates->owing++ == 0)
        take_over(gates, handover, gate->queued_ns);
    if (gate->kind == GATE_FOR_ADVANCE)
        gates->advance_granted = false;
    gates->is_awaited = false;
    gates->each[index] = *gate;
    gates->used = (int)max64(gates->used, index + 1);
    lock_release(&gates->lock);
    return index;
}

void gates_cancel(struct gates *gates, int index, uint32_t ticket)
{
    THREAD_DEFER_SIGNALS;
    lock_take(&gates->lock);
    if (gates->each[index].kind && gates->each[index].ticket == ticket)
        open_gate(gates, &gates->each[index], os_now());
    lock_release(&gates->lock);
}

void gates_forget_context(struct gates *gates, CUcontext context)
{
    THREAD_DEFER_SIGNALS;
    lock_take(&gates->lock);
    for (struct gate *gate = gates->each; gate < gates->each + gates->used; gate++)
        if (gate->kind && (!context || gate->context == context))
            open_gate(gates, gate, os_now());
    lock_release(&gates->lock);
}

void gates_follow_limits(struct gates *gates, share_t duty, bool halted)
{
    gates->duty = duty;
    if (halted != gates->pause_wanted)
        gates->was_interrupted = gates->has_relented = false;
    gates->pause_wanted = halted;
}

void gates_grant_advance(struct gates *gates)
{
    gates->advance_granted = true;
}
