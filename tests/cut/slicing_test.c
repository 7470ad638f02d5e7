/* GPUTHROTTLE_SLICE cuts long kernels, and the program cannot tell. The host itself fails unless
 * each block of each launch is queued once, in order, and the driver sees no misuse. */
#include "tests/sim/suite.h"

#include <stdio.h>

#define SLICED "GPUTHROTTLE_SLICE=1"
#define HALF "GPUTHROTTLE_DUTY=0.5"
#define SUMMARY "GPUTHROTTLE_LOG=summary"
#define SUGGESTION "--slice (GPUTHROTTLE_SLICE=1)"

#define CUTTING(name, variant, ...)                                                                \
    RUN(.host = "cutting", .args = LIST(name, variant), .env = LIST(__VA_ARGS__), VIRTUAL_TIME)

Test(blocks, each_runs_once_and_in_order_for_every_shape_and_form_of_launch)
{
    foreach (form, "values", "buffer", "per-thread", "configured") {
        EXPECT_FIGURE(expect_clean(CUTTING("shapes", form, SLICED)), "fewest_pieces", 10, 40, form);
        EXPECT_FIGURE(expect_clean(CUTTING("shapes", form, SLICED, HALF)), "fewest_pieces", 10, 40,
                      form);
    }
}

Test(blocks, a_piece_that_overstays_gets_the_rest_beside_it_and_the_kernel_is_cut_no_more)
{
    struct run *run = expect_clean(CUTTING("meet", "", SLICED, HALF));
    EXPECT_FIGURE(run, "pieces", 2, 2, "the first launch");
    EXPECT_FIGURE(run, "later", 0, 0, "the second");
}

Test(blocks, pieces_leave_room_in_the_queue_of_a_stream_that_waits_for_the_host)
{
    EXPECT_FIGURE(expect_clean(CUTTING("many-behind-waiter", "", SLICED, HALF)), "later", 20, 70,
                  "");
}

Test(blocks, code_is_cut_however_it_was_loaded)
{
    foreach (way, "module", "kernel", "kernels-function")
        EXPECT_FIGURE(expect_clean(CUTTING("load", way, SLICED)), "pieces", 20, 70, way);
}

Test(blocks, constants_are_copied_before_each_launch)
{
    struct run *run = expect_clean(CUTTING("constant", "", SLICED));
    EXPECT_FIGURE(run, "cut", 5, 5, "constants");
    EXPECT_FIGURE(run, "stale", 0, 0, "constants");
}

Test(blocks, copying_constants_adds_no_wait_between_streams)
{
    expect_clean(CUTTING("constant-beside-waiter", "", SLICED, HALF));
}

Test(blocks, all_get_the_arguments_as_they_were_at_the_launch)
{
    EXPECT_NEAR(expect_clean(CUTTING("overwrite-argument", "", SLICED)), "work", 1, 0.01, "work");
}

Test(blocks, the_limit_on_shared_memory_follows_the_originals)
{
    EXPECT_FIGURE(expect_clean(CUTTING("shared-memory", "", SLICED)), "pieces", 20, 70, "raised");
}

Test(blocks, short_launches_go_back_to_the_original_until_they_turn_long)
{
    foreach (cause, "grid", "argument") {
        struct run *run = expect_clean(CUTTING("turn-short", cause, SLICED, HALF));
        EXPECT_FIGURE(run, "long_cut", 3, 3, cause);
        EXPECT_FIGURE(run, "short_cut", 0, 2, cause);
        EXPECT_FIGURE(run, "long_again_cut", 8, 10, cause);
    }
}

Test(blocks, short_launches_of_a_kernel_do_not_hide_its_long_ones)
{
    foreach (way, "in-turn", "new-shapes", "in-turn,new-shapes") {
        struct run *run = expect_clean(CUTTING("vary-speed", way, SLICED, HALF));
        EXPECT_FIGURE(run, "long_cut", 18, 20, way);
        EXPECT_FIGURE(run, "short_cut", 0, 7, way);
    }
}

Test(pacing, the_cap_holds_smoothly_inside_a_first_launch_of_30_seconds)
{
    PLAIN_ONLY();
    foreach (sms, "GPUTHROTTLE_SMS=", "GPUTHROTTLE_SMS=97%") {
        struct run *run = expect_clean(CUTTING("one-kernel", "30", SLICED, HALF, sms));
        EXPECT_NEAR(run, "duty", 0.5, 0.02, sms);
        EXPECT_FIGURE(run, "windows_near_half", 0.95, 1, sms);
        EXPECT_FIGURE(run, "burst_ms", 0, 16, sms);
        EXPECT_FIGURE(run, "cost", 0, 0.06, sms);
    }
}

Test(pacing, a_first_piece_that_looks_instant_leads_to_no_long_piece)
{
    const char *late = "SIM_LATE_FIRST_RETURN_US=2000";
    EXPECT_FIGURE(expect_clean(CUTTING("one-kernel", "3", SLICED, HALF, late)), "burst_ms", 0, 8,
                  late);
}

Test(pacing, a_piece_holds_four_waves_unless_that_takes_much_over_3_ms)
{
    EXPECT_NEAR(expect_clean(CUTTING("long-waves", "750", SLICED)), "waves_each", 4, 0.1, "750 us");
    EXPECT_NEAR(expect_clean(CUTTING("long-waves", "1500", SLICED)), "waves_each", 2, 0.1,
                "1.5 ms");
}

Test(pacing, cutting_alone_keeps_the_gpu_fed)
{
    EXPECT_FIGURE(expect_clean(CUTTING("one-kernel", "3", SLICED)), "duty", 0.98, 1, "no cap");
}

Test(pacing, one_long_kernel_yields_to_a_renderer_that_needs_nearly_all)
{
    PLAIN_ONLY();
    foreach (frames, "unbroken", "preempted") {
        struct run *run = expect_clean(CUTTING("renderer", frames, SLICED, "GPUTHROTTLE_YIELD=1"));
        EXPECT_FIGURE(run, "late", 0, 0.02, frames);
        EXPECT_FIGURE(run, "duty", 0.05, 1, frames);
    }
}

Test(pacing, an_interrupt_that_no_sleep_notices_sends_the_rest_at_once)
{
    foreach (cap, HALF, "GPUTHROTTLE_DUTY=1", "GPUTHROTTLE_YIELD=1") {
        struct run *run = expect_clean(
            RUN(.host = "cutting", .args = LIST("interrupt", "8"), .env = LIST(SLICED, cap)));
        EXPECT_FIGURE(run, "held_on_ms", 0, 2000, cap);
        EXPECT_FIGURE(run, "own_handler", 1, 1, cap);
    }
}

Test(handlers, launches_are_still_cut_after_one_jumps_out)
{
    foreach (way, "jump", "jump-from-local-stack") {
        struct run *run =
            expect_clean(RUN(.host = "cutting", .args = LIST(way, "1.2"), .env = LIST(SLICED)));
        EXPECT_FIGURE(run, "pieces", 10, 600, way);
        EXPECT_FIGURE(run, "own_handler", 1, 1, way);
    }
}

Test(handlers, a_jump_out_of_a_cut_launch_loses_no_block_and_holds_up_no_other_thread)
{
    EXPECT_FIGURE(expect_clean(CUTTING("jump-beside-waiter", "", SLICED, HALF)), "live_modules", 0,
                  0, "longjmp");
}

Test(handlers, a_thread_that_one_waits_for_queues_the_rest_of_the_cut_launch_before_its_own_work)
{
    foreach (stream, "LEGACY=1", "PER_THREAD=1")
        EXPECT_NEAR(expect_clean(CUTTING("stall-beside-waiter", "", SLICED, HALF, stream)),
                    "waited_ms", 1000, 200, stream);
}

Test(handlers, so_does_one_that_ends_its_code_or_context_or_needs_its_memory)
{
    foreach (call, "unload", "reset")
        expect_clean(CUTTING("stall-beside-waiter", call, SLICED, HALF));
    expect_clean(CUTTING("stall-beside-waiter", "reset", SLICED, HALF, "CUDA_LAUNCH_BLOCKING=1"));
    foreach (call, "unload", "reset", "allocate")
        expect_clean(CUTTING("stall-beside-waiter", call, SLICED, HALF, "ONE_WAVE=1",
                             "GPUTHROTTLE_CUTTERS=all"));
}

Test(handlers, a_call_from_one_does_not_queue_behind_a_cut_that_waits_for_its_thread)
{
    struct run *run = RUN(.host = "cutting", .args = LIST("call-in-handler"), .limit_s = 10,
                          .env = LIST(SLICED, "GPUTHROTTLE_DUTY=15%",
                                      "TSAN_OPTIONS=halt_on_error=1:report_signal_unsafe=0"));
    EXPECT_FIGURE(expect_clean(run), "copied", 1, 1, "a copy");
}

Test(handlers, two_that_wait_for_each_others_cut_both_return)
{
    expect_clean(
        RUN(.host = "cutting", .args = LIST("two-handlers"),
            .env = LIST(SLICED, "GPUTHROTTLE_DUTY=30%", "ONE_WAVE=1", "GPUTHROTTLE_CUTTERS=all",
                        "TSAN_OPTIONS=halt_on_error=1:report_signal_unsafe=0")));
}

Test(handlers, one_may_unload_a_kernel_whose_twin_is_about_to_be_loaded)
{
    EXPECT_SUCCESS(RUN(.host = "cutting", .args = LIST("unload-before-twin"),
                       .env = LIST(SLICED, "TSAN_OPTIONS=halt_on_error=1:report_signal_unsafe=0")));
}

Test(twins, outlast_a_cut_launch_that_waits_behind_another_when_its_code_ends)
{
    EXPECT_FIGURE(expect_clean(CUTTING("end-queued", "module", SLICED, HALF)), "live_modules", 2, 2,
                  "the first kernel's and its twin's");
    foreach (way, "reset", "reset-swapped")
        expect_clean(CUTTING("end-queued", way, SLICED, HALF));
}

Test(twins, are_not_loaded_beside_a_kernel_that_may_be_waiting_for_the_host)
{
    foreach (kind, "new", "known") {
        struct run *run = expect_clean(CUTTING("beside", kind, SLICED, HALF, "SIM_LOADS_WAIT=1"));
        EXPECT_FIGURE(run, "took_ms", 8, 8 + 100, kind);
        EXPECT_FIGURE(run, "later", 2, 1000, kind);
    }
    struct run *run = expect_clean(CUTTING("beside", "brief", SLICED, HALF, "SIM_LOADS_WAIT=1"));
    EXPECT_FIGURE(run, "beside", 2, 1000, "beside one that ends by itself");
}

Test(twins, end_with_their_code_or_context_and_leak_nothing)
{
    foreach (way, "module", "library", "reset", "library-and-reset", "release", "context") {
        struct run *run = expect_clean(CUTTING("end-code", way, SLICED, HALF));
        EXPECT_FIGURE(run, "wrong_rounds", 0, 0, way);
        EXPECT_FIGURE(run, "live_modules", 0, 0, way);
    }
}

Test(twins, outlast_a_cut_launch_whose_code_another_thread_ends)
{
    foreach (way, "module", "reset", "release")
        EXPECT_NEAR(expect_clean(CUTTING("end-during-launch", way, SLICED, HALF)), "duty", 0.5,
                    0.02, way);
}

/* No reset is safe in a handler, but programs do it. */
Test(twins, a_cut_launch_stops_when_a_signal_handler_resets_the_device)
{
    struct run *run = RUN(.host = "cutting", .args = LIST("reset-in-handler"),
                          .env = LIST(SLICED, "GPUTHROTTLE_DUTY=1%",
                                      "TSAN_OPTIONS=halt_on_error=1:report_signal_unsafe=0"));
    EXPECT_SUCCESS(run);
    cr_expect_eq(output_lines_with(run->err, "cuLaunchKernel"), 0, "%s", run->err);
}

/* A launch that finds another thread compiling the twin goes whole. */
Test(twins, threads_that_launch_one_kernel_share_one_twin)
{
    foreach (streams, "own-streams", "one-stream") {
        struct run *runs[] = {
            CUTTING("threads", streams, SLICED, HALF),
            RUN(.host = "cutting", .args = LIST("threads", streams), .env = LIST(SLICED, HALF))};
        for (int i = 0; i < 2; i++) {
            EXPECT_FIGURE(expect_clean(runs[i]), "share_cut", 0.25, 1, streams);
            EXPECT_FIGURE(runs[i], "live_modules", 2, 2, streams);
        }
    }
}

Test(twins, launches_that_threads_cut_on_one_stream_take_turns_and_never_mix)
{
    expect_clean(CUTTING("turns", "", SLICED));
    expect_clean(CUTTING("turns", "", SLICED, HALF));
}

Test(twins, another_threads_work_never_comes_between_the_pieces)
{
    foreach (way, "copy", "memset", "record", "launch") {
        expect_clean(CUTTING("intrude", way, SLICED, HALF));
        expect_clean(CUTTING("intrude", way, SLICED, HALF, "ON_BLOCKING_STREAM=1"));
    }
}

Test(twins, a_stop_does_not_end_another_threads_wait_for_a_cut_launch)
{
    for (int step = 1; step <= 12; step++) {
        const char *stop = output_format("STOP_AT_STEP=%d", step);
        expect_clean(CUTTING("intrude", "copy", SLICED, HALF, stop));
        expect_clean(CUTTING("end-during-launch", "reset", SLICED, HALF, stop));
    }
}

Test(twins, a_cut_launch_keeps_its_stream_however_long_we_hold_it)
{
    expect_clean(CUTTING("held-cut", "", SLICED, "GPUTHROTTLE_DUTY=0.1%"));
}

Test(twins, a_launch_runs_whole_behind_threads_that_have_long_made_no_progress)
{
    struct run *run = expect_clean(CUTTING("vanished", "", SLICED));
    EXPECT_FIGURE(run, "took_ms", 5000, 11000, "a launch");
}

Test(twins, a_function_of_another_context_is_still_refused)
{
    foreach (way, "module", "library")
        expect_clean(CUTTING("wrong-context", way, SLICED));
}

Test(twins, a_child_forked_while_another_thread_loads_code_does_not_hang)
{
    EXPECT_SUCCESS(RUN(.host = "cutting", .args = LIST("fork"), .env = LIST(SLICED)));
}

static void expect_reason(struct run *run, const char *reason)
{
    EXPECT_SUCCESS(run);
    EXPECT_CONTAINS(run->err, output_format(" uncut: %s", reason));
    cr_expect_eq(output_lines_with(run->err, SUGGESTION), 0, "%s", run->err);
}

Test(twins, one_that_fails_leaves_the_launch_to_the_original_with_the_drivers_result)
{
    foreach (call, "cuModuleLoadData", "cuModuleGetFunction", "cuFuncSetAttribute",
             "cuMemcpyDtoDAsync", "cuLaunchKernel")
        expect_reason(CUTTING("fail-twin", call, SLICED, HALF, SUMMARY), "its rewritten twin");
}

Test(report, the_summary_gives_each_reason_for_leaving_a_kernel_uncut)
{
    static const char *const cases[][2] = {
        {"no-ptx", "its code holds no PTX"},
        {"too-large", "its module is too large"},
        {"malformed", "its fat binary or PTX could not be read"},
        {"construct", "its PTX uses something that is not known to be safe to cut (%gridid)"},
        {"device-launch", "it launches kernels itself"},
        {"variable", "a variable of its module could not be shared (total)"},
        {"cooperative", "a cooperative or cluster launch"},
        {"cluster", "a cooperative or cluster launch"},
        {"option", "its launch has a form"},
        {"one-wave", "its grid is one wave"},
        {"awaits-host", "its first blocks overstayed"},
        {"no-room", "there was no room"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_reason(CUTTING("reason", cases[i][0], HALF, SUMMARY), cases[i][1]);
    expect_reason(CUTTING("reason", "graph", "GPUTHROTTLE_CUTTERS=grid", HALF, SUMMARY),
                  "it was captured into a graph");
    expect_reason(CUTTING("reason", "plain", SLICED, HALF, SUMMARY, OLD_DRIVER),
                  "the driver is older");
}

Test(report, a_long_kernel_that_stays_whole_is_named_once_without_being_asked)
{
    struct run *run = RUN(.host = "job", .args = LIST("seconds=1", "kernel_us=60000"),
                          .env = LIST(SLICED, HALF), VIRTUAL_TIME);
    expect_reason(run, "its code holds no PTX");
    cr_expect_eq(output_lines(run->err), 1, "%s", run->err);
    run = RUN(.host = "job", .args = LIST("seconds=1", "kernel_us=30000"),
              .env = LIST(SLICED, HALF), VIRTUAL_TIME);
    cr_expect_str_empty(run->err);
}

Test(report, slicing_all_divides_even_short_launches_of_less_than_a_wave_and_counts_them)
{
    static const char *const cases[][3] = {{"grid", "2 10", "by_grid"},
                                           {"grid", "5000 1", "by_grid"},
                                           {"suspend", "1 200", "by_suspending"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct run *run = CUTTING("again", cases[i][1], "GPUTHROTTLE_SLICE_ALL=1", SUMMARY,
                                  output_format("GPUTHROTTLE_CUTTERS=%s", cases[i][0]));
        EXPECT_SUCCESS(run);
        EXPECT_FIGURE(run, cases[i][2], 8, 8, cases[i][1]);
        EXPECT_CONTAINS(
            run->err, output_format("the %s cutter divided 1 kernels, in 8 launches", cases[i][0]));
    }
}

Test(report, the_summary_names_a_missing_decompressor)
{
    /* An empty file, found first, hides the system's library. */
    const char *directory = CUTTING("load", "module", SLICED)->dir;
    FILE *file = fopen(output_format("%s/libzstd.so.1", directory), "we");
    cr_assert(file && fclose(file) == 0);
    expect_reason(CUTTING("reason", "compressed", SLICED, SUMMARY,
                          output_format("LD_LIBRARY_PATH=%s:%s", directory, SIM_DIR)),
                  "its PTX is compressed and a library is missing (libzstd.so.1)");
}

Test(report, a_cut_launch_counts_once_and_its_pieces_are_given)
{
    struct run *run = CUTTING("one-kernel", "1", SLICED, HALF, SUMMARY);
    EXPECT_CONTAINS(run->err, "GPU 0: 1 launches,");
    EXPECT_CONTAINS(run->err, output_format("cut simulate: 1 launches into %g pieces",
                                            output_figure(run->out, "pieces")));
    cr_expect_eq(output_lines(run->err), 2, "%s", run->err);
}

Test(report, with_slicing_off_nothing_is_cut_and_the_summary_suggests_it)
{
    struct run *run = CUTTING("one-kernel", "1", "GPUTHROTTLE_SLICE=0", HALF, SUMMARY);
    EXPECT_FIGURE(run, "pieces", 0, 0, "turned off");
    EXPECT_CONTAINS(run->err, SUGGESTION);
}
