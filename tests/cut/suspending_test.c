/* Kernels are suspended inside their blocks. The host itself fails unless each block of each launch
 * ends once, and the driver sees no misuse. tests/twins has what the twins compute. */
#include "tests/machine/ptxas.h"
#include "tests/sim/suite.h"

#define HALF "GPUTHROTTLE_DUTY=0.5"
#define NO_CAP "GPUTHROTTLE_DUTY=1"
#define SUMMARY "GPUTHROTTLE_LOG=summary"
#define SUSPENDED "GPUTHROTTLE_SLICE=1", "GPUTHROTTLE_CUTTERS=grid,suspend", "ONE_WAVE=1"

#define SUSPENDING(name, variant, ...)                                                             \
    RUN(.host = "cutting", .args = LIST(name, variant), .env = LIST(SUSPENDED, __VA_ARGS__),       \
        VIRTUAL_TIME)

Test(suspension, the_cap_holds_smoothly_inside_a_first_launch_of_one_wave)
{
    sweep (sms, "GPUTHROTTLE_SMS=", "GPUTHROTTLE_SMS=97%") {
        struct run *run = expect_clean(SUSPENDING("one-kernel", SANITIZED ? "3" : "30", HALF, sms));
        EXPECT_NEAR(run, "duty", 0.5, 0.02, sms);
        EXPECT_FIGURE(run, "windows_near_half", 0.95, 1, sms);
        EXPECT_FIGURE(run, "burst_ms", 0, 8, sms);
    }
}

Test(suspension, alone_keeps_the_gpu_fed)
{
    struct run *run = expect_clean(SUSPENDING("one-kernel", "1", NO_CAP));
    EXPECT_FIGURE(run, "duty", 0.98, 1, "no cap");
    EXPECT_FIGURE(run, "pieces", 400, 450, "no cap");
}

Test(suspension, measures_rounding_through_the_drivers_linker)
{
    if (!ptxas_exists())
        cr_skip_test("there is no CUDA toolkit");
    struct run *run = expect_clean(SUSPENDING("one-kernel", "1", NO_CAP, "FUSING=1"));
    EXPECT_FIGURE(run, "pieces", 400, 450, "a sum in doubt");
}

Test(suspension, yields_to_a_renderer_that_needs_nearly_all)
{
    sweep (frames, "unbroken", "preempted") {
        struct run *run = expect_clean(SUSPENDING("renderer", frames, "GPUTHROTTLE_YIELD=1"));
        EXPECT_FIGURE(run, "late", 0, 0.01, frames);
        EXPECT_FIGURE(run, "duty", 0.05, 1, frames);
    }
}

Test(suspension, is_chosen_only_where_whole_waves_are_too_long)
{
    static const struct {
        const char *blocks_and_us;
        int by_suspending, by_grid;
    } cases[] = {
        {"1 50000", 8, 0},   {"1056 50000", 8, 0}, {"1057 20000", 8, 0}, {"5000 5000", 7, 1},
        {"1056 4500", 8, 0}, {"50000 1000", 1, 7}, {"500000 100", 1, 7}, {"1056 100", 1, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *shape = cases[i].blocks_and_us;
        struct run *run = expect_clean(SUSPENDING("again", shape, HALF));
        EXPECT_NEAR(run, "by_suspending", cases[i].by_suspending, 0, shape);
        EXPECT_NEAR(run, "by_grid", cases[i].by_grid, 0, shape);
        EXPECT_FIGURE(run, "burst_ms", 0, 10, shape);
        EXPECT_FIGURE(run, "allocations", 0, 0, shape);
        if (cases[i].by_suspending + cases[i].by_grid == 8)
            EXPECT_NEAR(run, "duty", 0.5, 0.06, shape);
    }
}

Test(suspension, takes_short_waves_too_if_it_is_the_only_cutter)
{
    struct run *run =
        expect_clean(SUSPENDING("again", "500000 100", HALF, "GPUTHROTTLE_CUTTERS=suspend"));
    EXPECT_FIGURE(run, "by_suspending", 8, 8, "short waves");
    EXPECT_FIGURE(run, "burst_ms", 0, 8, "short waves");
    EXPECT_FIGURE(run, "cost", 0, 0.03, "short waves");
}

Test(suspension, covers_a_long_launch_after_a_short_warm_up)
{
    struct run *run = expect_clean(SUSPENDING("warm-up", "", HALF));
    EXPECT_FIGURE(run, "short_cut", 1, 1, "warming up");
    EXPECT_FIGURE(run, "suspensions", 20, 30, "the real launch");
}

Test(suspension, behind_a_kernel_that_waits_for_the_host_returns_and_keeps_the_cap)
{
    struct run *run = expect_clean(SUSPENDING("behind-waiter", "loaded", HALF, "SIM_LOADS_WAIT=1"));
    EXPECT_FIGURE(run, "held_ms", 0, 100, "loaded");
    EXPECT_FIGURE(run, "pieces", 50, 102, "loaded");
    EXPECT_FIGURE(run, "rest_ms", 1900, 2500, "a second's work, and the waiter's");
    EXPECT_FIGURE(run, "later", 20, 30, "loaded");
    run = expect_clean(SUSPENDING("behind-waiter", "new", HALF, "SIM_LOADS_WAIT=1"));
    EXPECT_FIGURE(run, "held_ms", 0, 100, "new");
    EXPECT_FIGURE(run, "later", 20, 30, "new");
}

Test(suspension, its_allocation_gives_no_blocking_stream_a_wait_for_the_legacy_one)
{
    foreach (limit, HALF, "GPUTHROTTLE_YIELD=1")
        expect_clean(SUSPENDING("constant-beside-waiter", "", limit));
}

Test(suspension, loses_no_block_to_a_handler_that_jumps_or_stalls)
{
    foreach (limit, HALF, "GPUTHROTTLE_YIELD=1")
        expect_clean(SUSPENDING("jump-beside-waiter", "", limit));
    foreach (stream, "LEGACY=1", "PER_THREAD=1")
        expect_clean(SUSPENDING("stall-beside-waiter", "", HALF, stream));
    expect_clean(SUSPENDING("stall-beside-waiter", "destroy", HALF));
}

Test(suspension, lets_no_other_threads_work_between_its_pieces)
{
    sweep (way, "memset", "copy", "record", "launch")
        expect_clean(SUSPENDING("intrude", way, HALF));
    expect_clean(SUSPENDING("turns", "", HALF));
}

Test(suspension, outlasts_its_code_or_context)
{
    sweep (way, "reset", "module", "release")
        expect_clean(SUSPENDING("end-during-launch", way, HALF));
}

Test(suspension, spares_another_threads_capture)
{
    EXPECT_FIGURE(expect_clean(SUSPENDING("beside-capture", "", HALF)), "suspensions", 20, 30, "");
}

Test(scratch, never_makes_the_programs_allocation_fail)
{
    foreach (way, "launch", "after", "during", "in-stream")
        EXPECT_FIGURE(expect_clean(SUSPENDING("allocate", way, HALF)), "later", 20, 30, way);
}

Test(scratch, is_not_awaited_for_ever_by_the_thread_that_its_stream_waits_for)
{
    expect_clean(SUSPENDING("allocate-before-releasing", "", HALF));
}

Test(suspension, leaves_room_in_the_queue_of_a_stream_that_waits_for_the_host)
{
    EXPECT_FIGURE(expect_clean(SUSPENDING("many-behind-waiter", "", HALF)), "later", 20, 35, "");
}

Test(scratch, that_cannot_be_had_leaves_the_launch_to_whole_waves_or_the_original)
{
    struct run *run = SUSPENDING("full-memory", "", HALF, SUMMARY);
    EXPECT_SUCCESS(run);
    EXPECT_FIGURE(run, "full", 0, 0, "one wave");
    EXPECT_FIGURE(run, "many_waves", 20, 70, "many waves");
    EXPECT_FIGURE(run, "later", 200, 300, "with room again");
    EXPECT_CONTAINS(run->err, "uncut: there was no room on the GPU for its suspended blocks");
}

Test(scratch, is_all_given_back_through_many_launches_and_resets)
{
    struct run *run = expect_clean(SUSPENDING("loans", "", NO_CAP));
    EXPECT_FIGURE(run, "whole", 0, 0, "launches");
    EXPECT_FIGURE(run, "allocations", 0, 0, "at the end");
}
