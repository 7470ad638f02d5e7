/* A yielding job steps aside for a client that has no shim, and takes what that leaves. On virtual
 * time, by the simulated GPU's own account. */
#include "tests/sim/together.h"

#define YIELDING "GPUTHROTTLE_YIELD=1"
#define STEADY_LOADS "kernel_us=500", "kernel_us=200 sync_every=100", "kernel_us=20"
#define LOADS STEADY_LOADS, "load=mix kernel_us=1000", "streams=3 kernel_us=300"
#define LIGHT "job kernel_us=20 host_us=800"
#define MOST_LATE 0.02

static const char *beside(const char *load, const char *other)
{
    return output_format("warm_up_s=0.7 seconds=2 %s%s%s", load, *other ? " " : "", other);
}

static struct run *yielding(const char *words)
{
    return expect_clean(
        RUN(.host = "job", .args = split(words), .env = LIST(YIELDING), VIRTUAL_TIME));
}

/* Runs repeat exactly, and tests ask for one load several times in a row. */
static double free_work(const char *load)
{
    static const char *last_load = "";
    static double work;
    if (strcmp(load, last_load) == 0)
        return work;
    struct run *run =
        RUN(.host = "job", .args = split(beside(load, "")), .without_shim = true, VIRTUAL_TIME);
    work = output_figure(expect_clean(run)->out, "work0");
    last_load = load;
    return work;
}

static void expect_room_for(const char *load, const char *other, double most_ms, double idle_taken)
{
    const char *words = beside(load, other);
    struct run *run = yielding(words);
    double idle = 1 - output_figure(run->out, "foreign_duty");
    EXPECT_FIGURE(run, "late", 0, MOST_LATE, words);
    EXPECT_FIGURE(run, "p99_ms", 0, most_ms, words);
    EXPECT_FIGURE(run, "work0", idle_taken * idle * free_work(load), 10, words);
}

Test(yield, runs_at_full_speed_on_a_free_gpu)
{
    PLAIN_ONLY();
    foreach (load, LOADS, "kernel_us=20000", "load=copies", "load=erratic kernel_us=50")
        EXPECT_FIGURE(yielding(beside(load, "")), "work0", 0.95 * free_work(load), 10, load);
}

Test(yield, is_not_held_back_by_a_kernel_of_its_own_that_never_ends)
{
    struct run *run =
        RUN(.host = "safety", .args = LIST("parked"), .env = LIST(YIELDING), VIRTUAL_TIME);
    EXPECT_FIGURE(expect_clean(run), "speed", 0.9, 1, "beside a parked stream");
}

Test(yield, keeps_a_renderer_on_time_and_takes_the_rest)
{
    PLAIN_ONLY();
    foreach (load, LOADS) {
        expect_room_for(load, "foreign=renderer hz=60 frame_ms=2", 2 + 2, 0.6);
        expect_room_for(load, "foreign=renderer hz=60 frame_ms=8", 8 + 2, 0.6);
        expect_room_for(load, "foreign=renderer hz=144 frame_ms=4", 4 + 2, 0.6);
        expect_room_for(load, "foreign=renderer hz=60 frame_ms=8 vary=0.3", 8 * 1.3 + 2, 0.6);
    }
}

Test(yield, fits_into_the_gaps_of_a_renderer_that_needs_nearly_all)
{
    PLAIN_ONLY();
    foreach (load, STEADY_LOADS)
        expect_room_for(load, "foreign=renderer hz=60 frame_ms=14", 14 + 2, 0.5);
}

Test(yield, also_fits_between_frames_that_a_probe_has_to_wait_out)
{
    PLAIN_ONLY();
    foreach (load, STEADY_LOADS, "kernel_us=40 host_us=45") {
        expect_room_for(load, "foreign=renderer unbroken=1 hz=60 frame_ms=14", 14 + 2, 0.5);
        expect_room_for(load, "foreign=renderer unbroken=1 hz=144 frame_ms=4", 4 + 2, 0.6);
        expect_room_for(load, "foreign=renderer unbroken=1 hz=60 frame_ms=8 vary=0.3", 8 * 1.3 + 2,
                        0.6);
    }
}

Test(yield, takes_most_of_the_gaps_of_a_punctual_renderer)
{
    PLAIN_ONLY();
    expect_room_for("kernel_us=500", "foreign=renderer unbroken=1 hz=60 frame_ms=14", 14 + 1, 0.75);
    expect_room_for("kernel_us=500", "foreign=renderer unbroken=1 hz=144 frame_ms=5", 5 + 1, 0.7);
}

Test(yield, notices_a_renderer_although_each_kernel_follows_a_copy)
{
    expect_room_for("load=round-trips kernel_us=500", "foreign=renderer unbroken=1 frame_ms=8",
                    8 + 1, 0.6);
}

Test(yield, notices_a_renderer_that_long_kernels_always_end_between_the_frames_of)
{
    sweep (frames, "hz=60 frame_ms=14", "hz=144 frame_ms=5") {
        const char *words = output_format(
            "warm_up_s=0.7 seconds=8 kernel_us=23000 foreign=renderer unbroken=1 %s", frames);
        EXPECT_FIGURE(yielding(words), "late", 0, 0.04, "its floor costs some frames");
    }
}

Test(yield, notices_a_renderer_that_has_stretched_every_kernel_so_far)
{
    expect_room_for("kernel_us=5000", "foreign=renderer hz=60 frame_ms=8", 8 + 2, 0.5);
}

Test(yield, hardly_delays_requests_that_come_at_random)
{
    PLAIN_ONLY();
    foreach (load, LOADS)
        expect_room_for(load, "foreign=requests frame_ms=5 gap_ms=20", 5 + 2.5, 0.6);
}

Test(yield, never_starves)
{
    sweep (load, "load=mix kernel_us=1000", STEADY_LOADS, "kernel_us=10000 seconds=30") {
        struct run *run = yielding(beside(load, "foreign=greedy"));
        EXPECT_FIGURE(run, "duty0", 0.02, 0.05, load);
    }
}

Test(yield, leaves_within_100_ms_and_is_back_within_500)
{
    PLAIN_ONLY();
    foreach (other, "foreign=renderer hz=60 frame_ms=14", "foreign=renderer hz=60 frame_ms=2") {
        struct run *run = yielding(beside("foreign_start_s=0.3 foreign_stop_s=1", other));
        EXPECT_FIGURE(run, "last_bad_ms", 0, 100, other);
        expect_windows(run, 15, 18, 0.95, 1, other);
    }
}

Test(yield, comes_back_within_500_ms_of_a_greedy_program)
{
    PLAIN_ONLY();
    const char *other = "foreign=greedy foreign_stop_s=1";
    expect_windows(yielding(beside("kernel_us=500", other)), 15, 18, 0.95, 1, other);
}

Test(yield, two_yielding_jobs_share_a_free_gpu)
{
    PLAIN_ONLY();
    struct run *run = expect_clean(TOGETHER(LIST(YIELDING), "job", "job kernel_us=200"));
    for (int job = 0; job < 2; job++)
        EXPECT_FIGURE(part(run, output_format("%d:", job)), "work", 0.38, 0.55, "each");
}

/* With launches this far apart, a turn that lingers too briefly is taken from under its holder. */
Test(yield, two_with_slow_hosts_do_not_take_each_other_for_a_stranger)
{
    PLAIN_ONLY();
    const char *job = "job load=mix kernel_us=500 host_us=100";
    struct run *run = expect_clean(TOGETHER(LIST(YIELDING), job, output_format("%s seed=2", job)));
    for (int index = 0; index < 2; index++)
        EXPECT_FIGURE(part(run, output_format("%d:", index)), "work", 0.39, 0.5, "each");
}

static void expect_two_to_share(const char *renderer, double most_ms)
{
    const char *job = "job warm_up_s=0.7 kernel_us=200";
    const char *first = output_format("job warm_up_s=0.7 foreign=renderer %s", renderer);
    struct run *run = expect_clean(TOGETHER(LIST(YIELDING), "warm_up_s=0.7", first, job));
    struct run *frames = part(run, "0>");
    double half_idle = (1 - output_figure(frames->out, "foreign_duty")) / 2;
    EXPECT_FIGURE(frames, "p99_ms", 0, most_ms, renderer);
    for (int index = 0; index < 2; index++)
        EXPECT_FIGURE(part(run, output_format("%d:", index)), "work", 0.6 * half_idle, half_idle,
                      renderer);
}

Test(yield, two_yielding_jobs_share_what_a_renderer_leaves)
{
    PLAIN_ONLY();
    expect_two_to_share("hz=60 frame_ms=2", 2 + 2);
    expect_two_to_share("hz=60 frame_ms=8", 8 + 2);
    expect_two_to_share("hz=144 frame_ms=4", 4 + 2);
}

Test(yield, four_keep_a_renderer_that_needs_nearly_all_on_time_and_share_the_rest)
{
    const char *job = "job warm_up_s=0.7 kernel_us=200";
    sweep (frames, "unbroken=1 hz=60 frame_ms=14", "hz=60 frame_ms=14", "hz=144 frame_ms=5") {
        const char *first = output_format("%s foreign=renderer %s", job, frames);
        struct run *run =
            expect_clean(TOGETHER(LIST(YIELDING), "warm_up_s=0.7", first, job, job, job));
        EXPECT_FIGURE(part(run, "0>"), "late", 0, 0.005, frames);
        for (int index = 0; index < 4; index++)
            EXPECT_FIGURE(part(run, output_format("%d:", index)), "work", 0.017, 0.07, frames);
    }
}

Test(yield, pieces_of_a_long_kernel_are_gone_before_each_frame)
{
    PLAIN_ONLY();
    const char *words =
        beside("load=one-wave kernel_us=30000", "foreign=renderer unbroken=1 frame_ms=14");
    struct run *run = RUN(.host = "job", .args = split(words), VIRTUAL_TIME,
                          .env = LIST(YIELDING, "GPUTHROTTLE_SLICE=1", "GPUTHROTTLE_CUTTERS=all"));
    EXPECT_FIGURE(expect_clean(run), "p99_ms", 14, 14 + 1, words);
    EXPECT_FIGURE(run, "work0", 0.1, 0.16, words);
}

Test(yield, long_kernels_are_cut_coarsely_on_a_quiet_gpu_unless_capped)
{
    PLAIN_ONLY();
    foreach (load, "load=one-wave kernel_us=40000", "load=waves kernel_us=40000") {
        struct run *run = yielding(beside(load, ""));
        EXPECT_FIGURE(run, "work0", 0.98 * free_work(load), 10, load);
        run = RUN(.host = "job", .args = split(beside(load, "")), VIRTUAL_TIME,
                  .env = LIST(YIELDING, "GPUTHROTTLE_DUTY=0.3"));
        EXPECT_FIGURE(expect_clean(run), "burst_ms0", 0, 6, load);
    }
}

/* Over the phases of a piece, so that some are caught waiting at their full length. */
Test(yield, coarse_pieces_are_out_of_a_newcomers_way_within_100_ms)
{
    PLAIN_ONLY();
    foreach (load, "load=one-wave kernel_us=20000", "load=waves kernel_us=20000")
        for (int ms = 0; ms < 20; ms += 3) {
            const char *words = output_format(
                "%s warm_up_s=0.3 seconds=0.4 foreign=renderer frame_ms=14 foreign_start_s=0.0%02d",
                load, ms);
            EXPECT_FIGURE(yielding(words), "last_bad_ms", 0, 100, words);
        }
}

static struct run *alternating(const char *variant)
{
    return expect_clean(RUN(.host = "cutting", .args = LIST("alternate", variant),
                            .env = LIST(YIELDING), VIRTUAL_TIME));
}

Test(yield, a_launch_that_grows_on_a_quiet_gpu_is_cut_by_its_new_speed)
{
    PLAIN_ONLY();
    foreach (variant, "1 30 6000 400000 looping", "100 15 100 4000")
        EXPECT_FIGURE(alternating(variant), "pieces", 40, 200, variant);
}

Test(yield, pieces_are_not_sized_or_forecast_by_the_launch_before)
{
    PLAIN_ONLY();
    foreach (variant, "10 0 0 10000 looping renderer", "600 1 2 100 renderer")
        EXPECT_FIGURE(alternating(variant), "late", 0, 0.002, variant);
}

Test(yield, pieces_fill_the_gaps_of_a_punctual_renderer)
{
    PLAIN_ONLY();
    foreach (load, "load=one-wave kernel_us=30000", "load=waves kernel_us=30000") {
        expect_room_for(load, "foreign=renderer unbroken=1 frame_ms=8", 8 + 1, 0.88);
        expect_room_for(load, "foreign=renderer unbroken=1 frame_ms=14", 14 + 1, 0.73);
    }
}

Test(yield, no_long_batch_runs_on_into_a_frame_that_is_watched_for)
{
    PLAIN_ONLY();
    for (int seed = 5; seed <= 7; seed++) {
        const char *words =
            output_format("load=waves kernel_us=21000 warm_up_s=0.5 seconds=1.4 seed=%d "
                          "foreign=renderer unbroken=1 frame_ms=8 foreign_start_s=-0.4%d",
                          seed, 11 * seed);
        EXPECT_FIGURE(yielding(words), "p99_ms", 8, 8 + 1, words);
    }
}

Test(yield, a_kernel_that_nearly_fills_a_gap_does_not_push_frames_ever_later)
{
    PLAIN_ONLY();
    expect_room_for("kernel_us=1390 sync_every=15", "foreign=renderer unbroken=1 hz=144 frame_ms=5",
                    5 + 1, 0.35);
}

Test(yield, two_with_kernels_too_long_for_its_gaps_leave_a_renderer_nearly_alone)
{
    const char *job = "job warm_up_s=0.7 seconds=5 kernel_us=5000";
    const char *first = output_format("%s foreign=renderer hz=144 frame_ms=4", job);
    struct run *run =
        expect_clean(TOGETHER(LIST(YIELDING), "warm_up_s=0.7", "seconds=5", first, job));
    EXPECT_FIGURE(part(run, "0>"), "late", 0, 0.15, "their two floors cost some frames");
}

Test(yield, a_nearly_idle_one_does_not_keep_the_gpu_from_a_busy_one)
{
    struct run *run = expect_clean(TOGETHER(LIST(YIELDING), "job", LIGHT));
    EXPECT_FIGURE(part(run, "0:"), "work", 0.8, 1, "the busy one");
}

Test(yield, one_that_pauses_between_short_kernels_is_not_starved_by_a_busy_one)
{
    sweep (load, "kernel_us=20 host_us=200 sync_every=1", "kernel_us=50 host_us=400 sync_every=1",
           "kernel_us=5 host_us=300 sync_every=1") {
        struct run *run =
            expect_clean(TOGETHER(LIST(YIELDING), "job", output_format("job %s", load)));
        EXPECT_FIGURE(part(run, "0:"), "work", 0.8, 1, load);
        EXPECT_FIGURE(part(run, "1:"), "work", 0.08 * free_work(load), 1, load);
    }
}

Test(yield, one_that_needs_less_than_the_floor_still_gives_up_its_turn)
{
    PLAIN_ONLY();
    struct run *run = expect_clean(TOGETHER(LIST(YIELDING), "job", "job kernel_us=2 host_us=120"));
    EXPECT_FIGURE(part(run, "0:"), "duty", 0.47, 1, "the busy one");
}

/* Beside the light job the duty is from 0.263 to 0.282, depending on the seed. */
Test(yield, capped_jobs_that_do_not_yield_do_not_wait_for_those_that_do)
{
    const char *capped = "GPUTHROTTLE_DUTY=0.3 job";
    sweep (other, YIELDING " " LIGHT, YIELDING " job", YIELDING " GPUTHROTTLE_DUTY=0.2 job") {
        struct run *run = expect_clean(TOGETHER(NULL, capped, capped, other, other));
        EXPECT_FIGURE(part(run, "0:"), "duty", 0.26, 0.31, other);
        EXPECT_FIGURE(part(run, "1:"), "duty", 0.26, 0.31, other);
    }
}

Test(yield, two_keep_the_floor_beside_capped_jobs_that_fill_the_gpu)
{
    const char *capped = "GPUTHROTTLE_DUTY=0.6 job";
    const char *job = YIELDING " job kernel_us=100 sync_every=1";
    struct run *run = expect_clean(TOGETHER(NULL, capped, capped, job, job));
    EXPECT_FIGURE(part(run, "2:"), "duty", 0.02, 0.05, "the first");
    EXPECT_FIGURE(part(run, "3:"), "duty", 0.02, 0.05, "the second");
}

Test(yield, several_yielding_jobs_each_keep_the_floor)
{
    struct run *run = expect_clean(TOGETHER(LIST(YIELDING), "job foreign=greedy", "job", "job"));
    for (int index = 0; index < 3; index++)
        EXPECT_FIGURE(part(run, output_format("%d:", index)), "duty", 0.02, 0.05, "each");
}

Test(yield, combines_with_a_cap)
{
    PLAIN_ONLY();
    struct run *run =
        RUN(.host = "job",
            .args = split(beside("kernel_us=500", "foreign=renderer hz=60 frame_ms=2")),
            .env = LIST(YIELDING, "GPUTHROTTLE_DUTY=0.3"), VIRTUAL_TIME);
    EXPECT_NEAR(expect_clean(run), "duty0", 0.3, 0.02, "capped");
    EXPECT_FIGURE(run, "p99_ms", 0, 2 + 2, "capped");
}

Test(yield, does_not_hang_a_kernel_that_waits_for_a_later_launch)
{
    foreach (releaser, "kernel", "host") {
        struct run *run =
            expect_clean(RUN(.host = "safety", .args = LIST("wait-for-release", releaser),
                             .env = LIST(YIELDING), VIRTUAL_TIME));
        EXPECT_FIGURE(run, "elapsed_ms", 0, 5 * output_figure(run->out, "work_ms"), releaser);
    }
}

Test(yield, leaves_captures_alone)
{
    foreach (mode, "global", "thread-local", "relaxed")
        expect_clean(RUN(.host = "safety", .args = LIST("capture", mode), .env = LIST(YIELDING)));
}
