#include "shim/gpu/pacer.h"

/* The bank, and the longest run under a cap that binds, where nothing calls for others. */
#define BURST_NS (4 * MS)

#define DRAIN_POLL_NS (200 * US)
#define GATED_POLL_NS (4 * MS)

#define AGILE_QUEUE_NS (16 * MS)

/* The GPU takes about 150 us to turn to us and as long to turn back, at the reserver's expense. */
#define SWITCHES_NS (300 * US)

/* NVML counts the switches between a group's members as busy time. Events already see some. */
#define SHARED_SWITCH_NS (70 * US)

static struct turn_view turn_view(const struct pacer *pacer, int64_t now)
{
    const struct peers *peers = &pacer->limits->peers;
    bool among_yielders = peers->has_yielders && pacer->limits->settings->yield;
    return (struct turn_view){
        .now = now,
        .takes_turns = (peers->has_rivals && pacer_cap_binds(pacer, now)) || among_yielders,
        .among_yielders = among_yielders,
        .peers = peers->count,
        .linger_ns = among_yielders ? yield_linger(&pacer->yielding.governor, now) : 0,
        .billed_until_ns = pacer->meter->billed_until_ns,
    };
}

/* A large bank would let the process overrun a limit that is there for another's sake. */
static bool banks_for_phases(const struct limits *limits)
{
    return limits->settings->burst_ns == SETTINGS_BURST_BY_CAP && !limits_are_agile(limits) &&
           !limits->held_back;
}

void pacer_follow_limits(struct pacer *pacer, int64_t now)
{
    const struct limits *limits = pacer->limits;
    int64_t chosen_ns = limits->settings->burst_ns;
    int64_t burst_ns = chosen_ns == SETTINGS_BURST_BY_CAP ? BURST_NS : chosen_ns;
    budget_set_burst(&pacer->budget, burst_ns);
    pacer->burst_limit.longest_ns = pacer->budget.burst_ns;
    if (banks_for_phases(limits))
        budget_set_burst(&pacer->budget, max64(burst_ns, budget_bank_for_phases(limits->duty)));
    if (limits->duty)
        budget_set_duty(&pacer->budget, limits->duty, max64(pacer->meter->until_ns - now, 0), now);
    budget_set_turn_taking(&pacer->budget, limits->peers.has_rivals && !limits->held_back, now);
}

/* A reserver's claim must be met at once. Others can wait a frame, and a longer queue lets the
 * host work while the GPU does. */
static int64_t most_queued(const struct pacer *pacer, int64_t now)
{
    const struct limits *limits = pacer->limits;
    if (limits->peers.has_reserver)
        return PACER_SHORT_QUEUE_NS;
    return limits_are_agile(limits) || time_slices_are_shared(&pacer->meter->time_slices, now)
               ? AGILE_QUEUE_NS
               : INT64_MAX;
}

bool pacer_can_gate(const struct pacer *pacer, const struct candidate *launch)
{
    return pacer_has_cap_or_pause(pacer) && !driver.lacks[FOR_GATES] &&
           launch->now >= launch->stream->context->gateless_until_ns &&
           !pacer->meter->launches_block;
}

struct backlog pacer_backlog(const struct pacer *pacer, const struct candidate *launch)
{
    struct backlog backlog = stream_backlog(launch->stream, launch->work,
                                            forecast_is_unknown(&launch->forecast), launch->now);
    backlog.overdue_ns -= time_slices_added(&pacer->meter->time_slices,
                                            backlog.forecast_ns - backlog.behind_ns, launch->now);
    backlog.excess_ns -= launch->stream->launches *
                         time_slices_chance_delay(&pacer->meter->time_slices, launch->now);
    return backlog;
}

/* A stream that stands at a gate is making what progress it may. */
int64_t pacer_time_without_progress(const struct candidate *launch, const struct backlog *backlog,
                                    bool gated)
{
    const struct stream *stream = launch->stream;
    int64_t ns = min64(launch->waited_for_backlog_ns, launch->now - stream->done.host_ns);
    if (gated && backlog->is_running)
        ns = min64(backlog->overdue_ns, launch->now - (launch->waiting_from_ns ?: launch->now));
    return min64(ns, launch->now - stream->account->moved_ns);
}

static int64_t backlog_wait(const struct pacer *pacer, const struct candidate *launch)
{
    struct stream *stream = launch->stream;
    int64_t now = launch->now;
    /* What went behind the last gate now would be paced by nobody. */
    if (stream->account->owing && pacer_can_gate(pacer, launch))
        return GATED_POLL_NS;
    if (!stream->count)
        return 0;
    int64_t most_ns = most_queued(pacer, now);
    bool gated = pacer_can_gate(pacer, launch);
    if (!gated && (stream_is_stalled(stream) || pacer->yielding.gave_up))
        return runahead_wait_when_stalled(stream->until_ns - now, most_ns);
    struct backlog backlog = pacer_backlog(pacer, launch);
    int64_t wait_ns = runahead_wait(&backlog, pacer_metering_duty(pacer), most_ns);
    if (gated || !wait_ns ||
        pacer_time_without_progress(launch, &backlog, false) < runahead_patience(&backlog, false))
        return wait_ns;
    stream_give_up_waiting(stream, now);
    return 0;
}

static void exchange_word(struct pacer *pacer, int64_t now)
{
    struct yielding *yielding = &pacer->yielding;
    const struct neighbour *known = &yielding->governor.other;
    struct neighbour heard;
    if (round_robin_read_word(&pacer->round_robin, &heard))
        yield_take_over(&yielding->governor, &heard, now);
    int64_t news_ns = known->seen_ns + known->away;
    if (pacer->limits->peers.has_yielders && news_ns != yielding->told_ns) {
        yielding->told_ns = news_ns;
        round_robin_leave_word(&pacer->round_robin, known);
    }
}

static struct hold yield_wait(struct pacer *pacer, const struct candidate *launch,
                              const struct outlook *outlook)
{
    struct round_robin *turn = &pacer->round_robin;
    struct yield *governor = &pacer->yielding.governor;
    int64_t now = launch->now;
    exchange_word(pacer, now);
    struct yield_step step = yielding_next(
        &pacer->yielding, pacer->meter, launch->stream, outlook, launch->work->is_piece,
        pacer->limits->peers.has_yielders ? &turn->from_ns : NULL, now);
    if (step.action == YIELD_GO)
        return (struct hold){0};
    struct turn_view view = turn_view(pacer, now);
    if (yield_turn_is_spent(governor, step, now)) {
        round_robin_end(turn, view, pacer->meter->until_ns);
        int64_t ns = round_robin_wait(turn, view, launch->forecast.mean_ns);
        if (ns) {
            yield_note_handover(governor);
            return (struct hold){FOR_TURN, ns};
        }
    }
    round_robin_extend(turn, view, now + step.ns + PACER_OVERSLEEP_NS);
    if (step.action == YIELD_PROBE)
        return (struct hold){FOR_PROBE, 1};
    return step.ns ? (struct hold){FOR_OTHERS, step.ns} : (struct hold){FOR_NEWS, 1};
}

static struct hold probe_wait(const struct pacer *pacer, const struct candidate *launch)
{
    const struct meter *meter = pacer->meter;
    int64_t now = launch->now;
    if (now < time_slices_sample_due(&meter->time_slices, pacer->probed_ns) ||
        !time_slices_are_shared(&meter->time_slices, now) || pacer->budget.duty == SHARE_ALL)
        return (struct hold){0};
    if (meter_is_idle(meter))
        return (struct hold){FOR_PROBE, 1};
    bool drains = now - meter->until_ns <
                  RUNAHEAD_GATED_PATIENCE_NS / 2 +
                      time_slices_added(&meter->time_slices, launch->stream->forecast_ns, now);
    return (struct hold){FOR_BACKLOG, drains ? max64(meter->until_ns - now, DRAIN_POLL_NS) : 0};
}

struct hold pacer_wait(struct pacer *pacer, const struct candidate *launch)
{
    int64_t now = launch->now;
    if (pacer->limits->halted)
        return (struct hold){FOR_ORDER, SECOND};

    struct outlook outlook = meter_outlook(pacer->meter, launch->stream, &launch->forecast, now);
    int64_t ns = budget_wait(&pacer->budget, now, &outlook,
                             launch->waited_for_debt ? now - launch->waiting_from_ns : 0);
    if (ns && meter_is_idle(pacer->meter) &&
        time_slices_want_check(&pacer->meter->time_slices, now - pacer->meter->until_ns,
                               now - pacer->probed_ns))
        return (struct hold){FOR_PROBE, 1};
    if (ns)
        return (struct hold){FOR_DEBT, ns};
    /* A program that has saved up so much is not at its cap, and a wait for a break would cost it.
     */
    if (banks_for_phases(pacer->limits) && !pacer->limits->peers.has_rivals &&
        budget_credit(&pacer->budget, now) > max64(pacer->budget.burst_ns / 2, 2 * BURST_NS))
        pacer->burst_limit.binding_until_ns = 0;
    ns = burst_limit_wait(&pacer->burst_limit, &pacer->budget, &outlook, pacer->meter->until_ns,
                          now);
    if (ns)
        return (struct hold){FOR_BURST_LIMIT, ns};
    ns = backlog_wait(pacer, launch);
    if (ns)
        return (struct hold){FOR_BACKLOG, ns};
    ns = round_robin_wait(&pacer->round_robin, turn_view(pacer, now), launch->forecast.mean_ns);
    if (ns)
        return (struct hold){FOR_TURN, ns};
    return pacer->limits->settings->yield ? yield_wait(pacer, launch, &outlook)
                                          : probe_wait(pacer, launch);
}

int64_t pacer_piece_length(const struct pacer *pacer, int64_t now)
{
    const struct yield *governor = &pacer->yielding.governor;
    const struct limits *limits = pacer->limits;
    if (!limits->settings->yield)
        return 0;
    if (yield_is_quiet(governor, now) && !pacer_has_cap_or_pause(pacer) &&
        !limits->peers.has_reserver)
        return YIELD_QUIET_PIECE_NS;
    return yield_is_alert(governor, now) ? yield_piece_length(governor, pacer->meter->until_ns, now)
                                         : 0;
}

bool pacer_takes_break(struct pacer *pacer, const struct candidate *launch)
{
    struct outlook outlook =
        meter_outlook(pacer->meter, launch->stream, &launch->forecast, launch->now);
    return banks_for_phases(pacer->limits) && pacer_can_gate(pacer, launch) &&
           !time_slices_are_shared(&pacer->meter->time_slices, launch->now) &&
           burst_limit_takes_break(&pacer->burst_limit, &pacer->budget, &outlook);
}

bool pacer_note_sleep(struct pacer *pacer, enum wait_reason reason, int64_t now)
{
    if (reason == FOR_DEBT) {
        burst_limit_note_debt(&pacer->burst_limit, now);
        budget_spend_kept(&pacer->budget);
    }
    bool over_the_cap = reason == FOR_DEBT || reason == FOR_BURST_LIMIT;
    if (over_the_cap || reason == FOR_ORDER)
        round_robin_end(&pacer->round_robin, turn_view(pacer, now), pacer->meter->until_ns);
    return over_the_cap || reason == FOR_TURN;
}

void pacer_note_waking(struct pacer *pacer, struct candidate *launch, enum wait_reason reason,
                       int64_t from_ns, int64_t now)
{
    launch->waited_for_debt |= reason == FOR_DEBT;
    if (reason == FOR_BACKLOG)
        launch->waited_for_backlog_ns += now - from_ns;
    if (reason != FOR_TURN)
        return;
    budget_keep(&pacer->budget, now - from_ns, launch->forecast.mean_ns, now);
    yield_note_wait_for_turn(&pacer->yielding.governor,
                             launch->waiting_from_ns - pacer->meter->until_ns,
                             launch->waiting_from_ns, now);
}

void pacer_note_admission(struct pacer *pacer, const struct candidate *launch)
{
    const struct limits *limits = pacer->limits;
    if (limits->settings->yield)
        yield_note_launch(&pacer->yielding.governor, launch->forecast.mean_ns, launch->now);
    if (launch->waited_for_debt && limits->held_back)
        budget_debit(&pacer->budget, SWITCHES_NS);
    else if (launch->waited_for_debt && limits->peers.has_rivals &&
             (limits->source == SOURCE_GROUP || limits->source == SOURCE_TREE))
        budget_debit(&pacer->budget, SHARED_SWITCH_NS);
}

void pacer_note_launch(struct pacer *pacer, const struct candidate *launch, struct charge charge)
{
    if (pacer_is_lengthy(launch))
        pacer->lengthy_until_ns =
            max64(pacer->meter->until_ns, budget_paid_at(&pacer->budget, launch->now));
    if (2 * charge.debit_ns < charge.forecast_ns)
        budget_note_overlap(&pacer->budget, charge.at_ns);
    round_robin_extend(&pacer->round_robin, turn_view(pacer, charge.at_ns), pacer->meter->until_ns);
}
