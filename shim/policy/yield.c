#include "shim/policy/yield.h"

/* A probe that needed no switch, and one that waited for more than a switch. */
#define PROMPT_NS (60 * US)
#define LATE_NS (350 * US)

/* How long we stay alert after a suspicion, which is three frames, and after a sighting. */
#define SUSPICION_NS (50 * MS)
#define SIGHTING_NS (300 * MS)

/* So much of our work would have met several frames. */
#define QUIET_AFTER_NS (100 * MS)

#define BATCH_NS (1200 * US)
#define STRIDE_NS (2800 * US)     /* a batch between frames that keep their beat */
#define BLIND_BATCH_NS (600 * US) /* when arrivals are seen but cannot be foreseen */
#define MOST_SHRUGGED_NS (1500 * US)
#define CLEAR_FOR_NS (300 * US)
#define LISTEN_NS (150 * MS)
#define LISTEN_EVERY_NS (2 * SECOND)

/* These cost a job of long kernels 0.9% of a free GPU. */
#define GLANCE_NS (18 * MS)
#define GLANCE_EVERY_NS (2 * SECOND)
#define GLANCES_AHEAD 2

/* We aim to be gone this long before an arrival that we watch for. Work may run into any other, and
 * a gap's first kernel into either. Any further, and each frame would shorten the next gap. */
#define LEAVE_EARLY_NS (50 * US)
#define MAY_OVERRUN_NS (400 * US)
#define FIRST_MAY_OVERRUN_NS (500 * US)

/* Lengths come in steps, as each has a forecast of its own. */
#define PIECE_NS (1 * MS)
#define LEAST_PIECE_NS (300 * US)
#define PIECE_STEP_NS (50 * US)
#define PIECE_OVERRUN_NS (100 * US)
#define GAP_LOST_NS (200 * US)

/* A sleep overshoots by about this much, and a poll is the shortest sleep. */
#define WAKE_NS (70 * US)
#define POLL_NS (20 * US)

/* The probe after a stay is sent this much before the expected end, to be served right at it. */
#define PROBE_EARLY_NS (300 * US)
#define LONGEST_STAY_NS (100 * MS)
#define LONGEST_SLICE_NS (3 * MS)

/* More than the 2% that is promised, as forecasts run long on a contended GPU; in lumps that fill a
 * slice. */
#define FLOOR_SHARE (SHARE_ALL / 100 * 4)
#define FLOOR_LUMP_NS (2 * MS)
#define FLOOR_LUMP_DEFERRED_NS (3 * MS)
#define FLOOR_LONGEST_DEFERRED_NS (140 * MS) /* such a lump is then still 2% */

/* Work in a gap is forecast truly, and so counts for this much more. It pays ahead, for a process
 * that gets only every few gaps. */
#define FLOOR_WORTH_OF_GAPS 2
#define FLOOR_MOST_AHEAD_NS (6 * MS)

/* A turn is counted from its first launch, but ends at last even if there is none. Beside another
 * program it can fill any gap at 60 Hz, or the next process would only ever get the rest. */
#define TURN_NS (10 * MS)
#define TURN_IN_GAP_NS (17 * MS)

/* The host may leave its turns idle for twice as long as they were busy, and save up this much. */
#define MOST_LEEWAY_NS (20 * MS)

/* A turn that was waited for is kept for this part of the wait, whatever the leeway. */
#define WAIT_PER_KEPT 10

void yield_note_company(struct yield *yield, int64_t turn_from_ns, int64_t now)
{
    yield->company_until_ns = now + SUSPICION_NS;
    yield->turn_from_ns = turn_from_ns;
}

/* A job of short kernels with pauses between them would otherwise get one launch in each turn. But
 * no turn lingers through a longer pause, and between frames it would idle a whole gap away. */
void yield_note_wait_for_turn(struct yield *yield, int64_t pause_ns, int64_t from_ns, int64_t now)
{
    if (pause_ns < YIELD_LINGER_NS && now - yield->other.seen_ns >= SIGHTING_NS)
        yield->kept_until_ns = now + min64((now - from_ns) / WAIT_PER_KEPT, TURN_NS);
}

static bool has_worked_in_turn(const struct yield *yield)
{
    return yield->turn_worked_ns >= yield->turn_from_ns;
}

static bool has_had_a_gap(const struct yield *yield)
{
    return yield->other.away && has_worked_in_turn(yield) &&
           yield->other.arrived_ns > yield->turn_worked_ns;
}

static bool has_worked_a_whole_turn(const struct yield *yield, int64_t now)
{
    bool in_gap = !yield->other.away && now - yield->other.seen_ns < SUSPICION_NS;
    return now < yield->company_until_ns && has_worked_in_turn(yield) &&
           now - yield->turn_worked_ns > (in_gap ? TURN_IN_GAP_NS : TURN_NS);
}

/* Turns change hands as the other program arrives, so that each process gets whole gaps. */
bool yield_turn_is_spent(const struct yield *yield, struct yield_step step, int64_t now)
{
    if (now >= yield->company_until_ns || step.action == YIELD_GO || step.action == YIELD_DRAIN)
        return false;
    return has_had_a_gap(yield) || now - yield->turn_from_ns > YIELD_LONGEST_TURN_NS ||
           has_worked_a_whole_turn(yield, now);
}

/* We will not see the end of this stay. */
void yield_note_handover(struct yield *yield)
{
    if (has_had_a_gap(yield))
        yield->other.away = yield->ran_since_away = false;
}

void yield_take_over(struct yield *yield, const struct neighbour *other, int64_t now)
{
    if (!neighbour_is_plausible(other, now) || other->seen_ns < yield->other.seen_ns ||
        now - other->seen_ns > SIGHTING_NS)
        return;
    yield->other = *other;
    yield->ran_since_away = !other->away;
    yield->cleared_ns = 0;
}

static int64_t gap_length(const struct neighbour *other)
{
    return other->frame_period.period_ns - frame_lengths_shortest(&other->frame_lengths);
}

/* How much may go unwatched in a wide gap. It ends a batch early, in case the frame does too. */
static int64_t stride_length(const struct neighbour *other, int64_t start_ns)
{
    int64_t arrival_ns = frame_period_next(&other->frame_period, start_ns);
    bool is_steady = !other->away && frame_period_is_steady(&other->frame_period, start_ns);
    return is_steady ? min64(arrival_ns - start_ns - BATCH_NS, STRIDE_NS) : 0;
}

/* Whole pieces should fill what is left of this gap, or else the next. An arrival that cannot be
 * foreseen waits for one. */
int64_t yield_piece_length(const struct yield *yield, int64_t until_ns, int64_t now)
{
    const struct neighbour *other = &yield->other;
    int64_t arrival_ns = frame_period_next(&other->frame_period, now);
    if (arrival_ns == INT64_MAX)
        return now - other->seen_ns < SIGHTING_NS ? BLIND_BATCH_NS : PIECE_NS;
    int64_t start_ns = max64(until_ns, now);
    int64_t gap_ns = arrival_ns - start_ns;
    if (other->away || gap_ns < LEAST_PIECE_NS)
        gap_ns = gap_length(other) - GAP_LOST_NS;
    int64_t piece_ns =
        max64(gap_ns / (max64(gap_ns, 0) / PIECE_NS + 1), stride_length(other, start_ns));
    return max64(piece_ns - PIECE_OVERRUN_NS, LEAST_PIECE_NS) / PIECE_STEP_NS * PIECE_STEP_NS;
}

/* Each probe may cost the other program two switches, so a long stay is probed ever more rarely.
 * But a probe that has waited for longer than a slice was only served as a frame ended. */
static void plan_probe(struct yield *yield, int64_t waited_ns, int64_t now)
{
    int64_t beyond_ns = now - yield->other.arrived_ns -
                        max64(2 * frame_lengths_shortest(&yield->other.frame_lengths), 32 * MS);
    int64_t stay_ns = yield->other.probed_again
                          ? frame_lengths_shortest(&yield->other.frame_lengths)
                          : frame_lengths_to_try(&yield->other.frame_lengths);
    if (waited_ns > LONGEST_SLICE_NS)
        stay_ns = 0;
    yield->other.probe_at_ns = max64(yield->other.arrived_ns + stay_ns - PROBE_EARLY_NS,
                                     now + clamp64(beyond_ns / 2, 0, LONGEST_STAY_NS));
}

static void go_away(struct yield *yield, int64_t noticed_ns)
{
    if (noticed_ns - yield->cleared_ns < 4 * BATCH_NS)
        frame_period_note(&yield->other.frame_period, yield->cleared_ns, noticed_ns);
    yield->other.away = true;
    yield->other.arrived_ns = noticed_ns;
    yield->other.probed_again = yield->other.is_assumed = false;
}

static void assume_arrival(struct neighbour *other, int64_t expected_ns, int64_t worked_until_ns)
{
    frame_period_assume(&other->frame_period, expected_ns);
    other->away = other->is_assumed = true;
    other->probed_again = false;
    other->arrived_ns = max64(expected_ns, worked_until_ns);
    other->probe_at_ns = other->arrived_ns + frame_lengths_shortest(&other->frame_lengths);
}

/* If the first probe after the stay found the GPU free, we stayed too long by an unknown amount. */
static void come_back(struct yield *yield, int64_t now)
{
    int64_t stay_ns = yield->other.seen_ns - yield->other.arrived_ns + yield->unwatched_ns;
    if (now - yield->other.seen_ns > BATCH_NS)
        stay_ns = max64(stay_ns, (now - yield->other.arrived_ns) / 8 * 7);
    if (yield->other.is_assumed && !yield->other.probed_again)
        yield->other.seen_ns = now;
    else
        frame_lengths_note(&yield->other.frame_lengths, min64(stay_ns, LONGEST_STAY_NS));
    yield->other.away = false;
    yield->ran_since_away = false;
}

/* Something of ours that was due at `due_ns` had to wait for the other program until `back_ns`. */
static void note_sighting(struct yield *yield, int64_t due_ns, int64_t back_ns)
{
    if (yield->other.away)
        yield->other.probed_again = true;
    else
        go_away(yield, due_ns);
    yield->other.seen_ns = back_ns;
    plan_probe(yield, back_ns - due_ns, back_ns);
}

void yield_note_probe(struct yield *yield, int64_t sent_ns, int64_t back_ns)
{
    if (back_ns - sent_ns <= PROMPT_NS) {
        if (yield->other.away)
            come_back(yield, sent_ns);
        yield->cleared_ns = back_ns;
        yield->unwatched_ns = 0;
        yield->batch_begun = false;
    } else if (back_ns - sent_ns >= LATE_NS) {
        yield->other.alert_until_ns = back_ns + SIGHTING_NS;
        yield->shrugged_ns = 0;
        note_sighting(yield, sent_ns, back_ns);
    }
}

/* Between sightings, a batch that took a slice too long was most likely interrupted. */
void yield_note_lateness(struct yield *yield, int64_t due_ns, int64_t back_ns)
{
    bool after_sighting = back_ns - yield->other.seen_ns < SIGHTING_NS;
    if (yield->undisturbed_ns >= QUIET_AFTER_NS && !after_sighting)
        yield->unwatched_ns = back_ns - due_ns;
    if (back_ns - due_ns > yield->shrugged_ns) {
        /* Kernels of uneven length would otherwise keep us alert for nothing. */
        if (!after_sighting && back_ns > yield->other.alert_until_ns)
            yield->shrugged_ns = min64(yield->shrugged_ns + LATE_NS, MOST_SHRUGGED_NS);
        yield->other.alert_until_ns = max64(yield->other.alert_until_ns, back_ns + SUSPICION_NS);
    }
    if (!yield->other.away && after_sighting && back_ns - due_ns >= BATCH_NS)
        note_sighting(yield, due_ns, back_ns);
}

/* Work that finds the GPU idle as a frame arrives would run before that frame's fence. */
static bool fits_gap(const struct yield *yield, const struct yield_view *view, int64_t arrival_ns)
{
    int64_t overrun_ns = -LEAVE_EARLY_NS;
    bool keeps_the_gpu = view->until_ns > view->now || view->now < arrival_ns - LEAVE_EARLY_NS;
    if (!yield->ran_since_away)
        overrun_ns = FIRST_MAY_OVERRUN_NS;
    else if (keeps_the_gpu && frame_period_is_trusted(&yield->other.frame_period, view->now))
        overrun_ns = min64(MAY_OVERRUN_NS, gap_length(&yield->other) / 4);
    return view->end_ns - overrun_ns <= arrival_ns;
}

static int64_t launch_length(const struct yield_view *view)
{
    return view->end_ns - max64(view->now, view->until_ns);
}

/* The floor is best taken as a gap opens. It waits for one that is foreseen, and lets what fits in
 * one go first, but will not wait long for any other. */
static bool is_owed_the_floor(struct yield *yield, const struct yield_view *view)
{
    int64_t now = view->now;
    int64_t arrival_ns = frame_period_next(&yield->other.frame_period, now);
    int64_t earned_ns = yield->floor_at_ns ? share_of(now - yield->floor_at_ns, FLOOR_SHARE) : 0;
    yield->floor_credit_ns = min64(yield->floor_credit_ns + earned_ns, FLOOR_LUMP_DEFERRED_NS);
    yield->floor_at_ns = now;
    bool gap_opens = !yield->other.away && now - yield->other.seen_ns < BATCH_NS;
    int64_t lump_ns = gap_opens ? FLOOR_LUMP_NS : FLOOR_LUMP_DEFERRED_NS;
    if (arrival_ns != INT64_MAX && now - yield->launched_ns < FLOOR_LONGEST_DEFERRED_NS &&
        (yield->other.away || fits_gap(yield, view, arrival_ns) ||
         launch_length(view) <= gap_length(&yield->other)))
        lump_ns = INT64_MAX;
    yield->on_floor = yield->floor_credit_ns >= (yield->on_floor ? 1 : lump_ns);
    return yield->on_floor;
}

static bool is_undisturbed(const struct yield *yield, int64_t now)
{
    return !yield->other.away && now >= yield->other.alert_until_ns &&
           now - yield->launched_ns < YIELD_CHECK_NS;
}

bool yield_is_quiet(const struct yield *yield, int64_t now)
{
    return is_undisturbed(yield, now) && yield->undisturbed_ns >= QUIET_AFTER_NS;
}

/* A kernel longer than a slice is timed at twice its length while the GPU is contended. */
void yield_note_launch(struct yield *yield, int64_t mean_ns, int64_t now)
{
    int64_t cost_ns = yield->other.away && mean_ns > 2 * FLOOR_LUMP_NS ? mean_ns / 2 : mean_ns;
    if (yield->other.away || yield->on_floor)
        yield->floor_credit_ns = max64(yield->floor_credit_ns, 0) - max64(cost_ns, 1 * US);
    else
        yield->floor_credit_ns =
            max64(yield->floor_credit_ns - FLOOR_WORTH_OF_GAPS * cost_ns, -FLOOR_MOST_AHEAD_NS);
    yield->undisturbed_ns = is_undisturbed(yield, now) ? yield->undisturbed_ns + mean_ns : 0;
    yield->floor_at_ns = yield->launched_ns = now;
    yield->batch_begun = yield->ran_since_away = yield->just_launched = true;
    yield->leeway_ns = min64(yield->leeway_ns + 2 * mean_ns, MOST_LEEWAY_NS);
    if (!has_worked_in_turn(yield))
        yield->turn_worked_ns = now;
}

static struct yield_step look_again(int action, int64_t at_ns, int64_t now)
{
    return (struct yield_step){action, max64(at_ns - WAKE_NS - now, POLL_NS)};
}

static bool glances(const struct yield *yield, int64_t now)
{
    return yield->glanced_ns && now < yield->glanced_ns + GLANCE_NS;
}

/* A long kernel mostly ends between two frames, where a probe finds nobody. So before one, we now
 * and then watch for a whole frame: when our work has been late, or else seldom. Pieces need no
 * such thing, as they shrink once one is late. */
static void plan_glance(struct yield *yield, const struct yield_view *view)
{
    int64_t now = view->now;
    if (launch_length(view) < 2 * LONGEST_SLICE_NS || view->in_flight || view->is_needed ||
        view->is_piece)
        return;
    bool is_known =
        now - yield->other.seen_ns < SUSPICION_NS || yield->glanced_ns > yield->launched_ns;
    bool turn_ends = now < yield->company_until_ns && has_worked_in_turn(yield);
    int64_t ahead_ns = now < yield->other.alert_until_ns ? GLANCES_AHEAD * GLANCE_EVERY_NS : 0;
    if (is_known || turn_ends || now + ahead_ns < yield->glances_paid_ns)
        return;
    yield->glanced_ns = now;
    yield->glances_paid_ns = max64(yield->glances_paid_ns, now) + GLANCE_EVERY_NS;
    yield->other.alert_until_ns = max64(yield->other.alert_until_ns, now + GLANCE_NS);
}

/* Kernels that are longer than a batch blur arrivals too much to show a period. So now and then
 * we launch nothing for a few frames, and only watch. So too when the beat was lost, behind such a
 * kernel or in the turn of another process. */
static bool listens(struct yield *yield, const struct yield_view *view)
{
    int64_t now = view->now;
    if (launch_length(view) < 2 * BATCH_NS)
        return false;
    if (glances(yield, now))
        return true;
    if (yield->other.frame_period.period_ns && now - yield->other.seen_ns < SIGHTING_NS)
        return true;
    if (now - yield->other.seen_ns > SUSPICION_NS)
        return false;
    if (now > yield->other.listened_ns + LISTEN_EVERY_NS)
        yield->other.listened_ns = now;
    return now < yield->other.listened_ns + LISTEN_NS;
}

/* A probe would waste much of a gap that is little longer than a batch. */
static int64_t batch_length(const struct yield *yield, int64_t arrival_ns)
{
    if (yield->cleared_ns < yield->company_until_ns &&
        yield->cleared_ns > yield->other.alert_until_ns)
        return TURN_NS + BATCH_NS;
    if (arrival_ns == INT64_MAX)
        return yield->cleared_ns - yield->other.seen_ns < SIGHTING_NS ? BLIND_BATCH_NS : BATCH_NS;
    if (arrival_ns - yield->cleared_ns < 2 * BATCH_NS)
        return 2 * BATCH_NS;
    return max64(BATCH_NS, stride_length(&yield->other, yield->cleared_ns));
}

static struct yield_step when_alert(struct yield *yield, const struct yield_view *view)
{
    int64_t now = view->now;
    int64_t arrival_ns = frame_period_next(&yield->other.frame_period, now);
    int64_t end_ns = view->end_ns;
    bool fits = fits_gap(yield, view, arrival_ns);
    if (arrival_ns == INT64_MAX && listens(yield, view)) {
        fits = false;
        arrival_ns = now + CLEAR_FOR_NS;
    }
    bool fits_batch = yield->batch_begun
                          ? end_ns - yield->cleared_ns <= batch_length(yield, arrival_ns)
                          : now - yield->cleared_ns < CLEAR_FOR_NS && !view->in_flight;
    if (fits && fits_batch)
        return (struct yield_step){YIELD_GO, 0};
    if (view->in_flight)
        return look_again(YIELD_DRAIN, view->until_ns, now);

    if (!fits && frame_period_is_trusted(&yield->other.frame_period, now)) {
        if (now >= arrival_ns)
            assume_arrival(&yield->other, arrival_ns, min64(view->until_ns, now));
        return (struct yield_step){YIELD_SLEEP, max64(arrival_ns - now, POLL_NS)};
    }
    /* While we wait for an arrival, probes tell just when it comes. */
    if (!fits && now - yield->cleared_ns < POLL_NS * 2)
        return look_again(YIELD_SLEEP, arrival_ns - 2 * WAKE_NS, now);
    return (struct yield_step){YIELD_PROBE, 0};
}

static void spend_leeway(struct yield *yield, const struct yield_view *view)
{
    int64_t idle_ns = yield->just_launched ? view->now - view->until_ns : 0;
    yield->leeway_ns = max64(yield->leeway_ns - clamp64(idle_ns, 0, YIELD_LINGER_NS), 0);
    yield->just_launched = false;
}

struct yield_step yield_next(struct yield *yield, const struct yield_view *view)
{
    int64_t now = view->now;
    spend_leeway(yield, view);
    plan_glance(yield, view);

    /* A job that needs less than the floor is always owed it, yet its turn must end. */
    if (!yield_is_alert(yield, now) ||
        (is_owed_the_floor(yield, view) && !has_worked_a_whole_turn(yield, now)))
        return (struct yield_step){YIELD_GO, 0};
    if (!yield->other.away)
        return when_alert(yield, view);
    if (view->in_flight)
        return look_again(YIELD_DRAIN, view->until_ns, now);
    if (now + WAKE_NS + POLL_NS < yield->other.probe_at_ns)
        return look_again(YIELD_SLEEP, yield->other.probe_at_ns, now);
    return (struct yield_step){YIELD_PROBE, 0};
}
