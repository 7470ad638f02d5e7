/* What one yielding process takes over from another, whose record may hold anything. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "shim/policy/yield.h"

#define NOW (100 * SECOND)
#define PERIOD_NS (16 * MS)

static struct neighbour renderer(void)
{
    struct neighbour known = {NOW + 300 * MS, NOW, .away = true, .arrived_ns = NOW, NOW + 8 * MS};
    for (int64_t at_ns = NOW - 5 * PERIOD_NS; at_ns <= NOW; at_ns += PERIOD_NS)
        frame_period_note(&known.frame_period, at_ns, at_ns);
    frame_lengths_note(&known.frame_lengths, 8 * MS);
    return known;
}

static struct yield_step step_after(const struct neighbour *heard, int64_t now)
{
    struct yield yield = {0};
    yield_take_over(&yield, heard, now);
    cr_assert_leq(yield_piece_length(&yield, now, now), 3 * MS);
    return yield_next(&yield, &(struct yield_view){now, now, now + 100 * US, .in_flight = false});
}

Test(neighbour, a_frame_that_another_saw_begin_is_slept_through_unless_that_was_long_ago)
{
    struct neighbour known = renderer();
    struct yield_step step = step_after(&known, NOW);
    cr_expect(step.action == YIELD_SLEEP && step.ns > 7 * MS && step.ns <= 8 * MS);
    cr_expect_eq(step_after(&known, NOW + SECOND).action, YIELD_PROBE);
}

Test(neighbour, a_stay_that_we_handed_over_is_ours_again_if_nobody_saw_it_end)
{
    struct neighbour known = renderer();
    struct yield yield = {.other = known};
    yield.other.away = false;
    yield_take_over(&yield, &known, NOW + 9 * MS);
    cr_expect(yield.other.away);
}

Test(neighbour, a_foreseen_gap_puts_off_the_floor_only_for_a_while)
{
    struct yield yield = {.other = renderer()};
    yield_note_launch(&yield, 100 * US, NOW);
    int64_t now = NOW;
    do {
        now += PERIOD_NS;
        frame_period_note(&yield.other.frame_period, now, now);
    } while (
        now < NOW + SECOND &&
        yield_next(&yield, &(struct yield_view){now, now, now + MS, .in_flight = false}).action !=
            YIELD_GO);
    cr_expect(now > NOW + 100 * MS && now < NOW + 150 * MS);
}

Test(neighbour, no_damage_makes_a_sleep_long)
{
    unsigned short random[3] = {1, 2, 3};
    int adopted = 0;
    for (int round = 0; round < 100000; round++) {
        struct neighbour known = renderer();
        for (long i = nrand48(random) % 4; i >= 0; i--)
            ((unsigned char *)&known)[nrand48(random) % sizeof known] = nrand48(random);
        struct yield_step step = step_after(&known, NOW);
        adopted += step.action == YIELD_SLEEP;
        if (step.ns > SECOND)
            cr_assert_fail("round %d", round);
    }
    cr_expect(adopted > 10000 && adopted < 90000, "%d", adopted);
}
