/* A program whose first launch is its only one. The variant is its length in seconds. */
#include "tests/hosts/cutting/cutting.h"

#include "tests/sim/bystander.h"
#include "tests/sim/jumper.h"

#include <limits.h>
#include <math.h>

#define CAP 0.5
#define WINDOW_ERROR 0.05

static int64_t ns_of(const char *seconds)
{
    return (int64_t)(strtod(seconds, NULL) * SIM_SECOND);
}

void run_one_kernel(const char *seconds)
{
    static struct sim_truth truth;
    int64_t ns = ns_of(seconds);
    CUfunction kernel = grid_kernel(GRID_PTX, GRID_KERNEL);
    puts("working");
    sim_restart_truth();
    struct sim_record record = grid_run(kernel, ns, NULL);
    CHECK(cuCtxSynchronize());
    sim_truth(0, &truth);

    int near = 0;
    for (int i = 0; i < truth.windows; i++)
        near += fabs((double)truth.window_busy_ns[i] / SIM_WINDOW_NS - CAP) <= WINDOW_ERROR;
    printf("pieces=%d duty=%.4f windows_near_half=%.4f burst_ms=%.2f cost=%.4f\n", record.pieces,
           (double)truth.busy_ns / (double)truth.wall_ns, near / fmax(truth.windows, 1),
           (double)truth.longest_burst_ns / SIM_MS, (double)truth.busy_ns / (double)ns - 1);
}

void run_long_waves(const char *wave_us)
{
    CUlaunchConfig config = grid_lasting(LONG_NS, NULL);
    struct sim_record record =
        grid_launch(grid_kernel(GRID_PTX, GRID_KERNEL), config, strtol(wave_us, NULL, 10) * SIM_US);
    printf("waves_each=%.2f\n", (double)record.blocks / GRID_WAVE / record.pieces);
}

static void start_renderer(bool unbroken)
{
    sim_start_foreign(&(struct sim_foreign){.cost_ns = 14 * SIM_MS,
                                            .period_ns = SIM_SECOND / 60,
                                            .start_ns = sim_now_ns(),
                                            .stop_ns = sim_now_ns() + 1000 * SIM_SECOND,
                                            .unbroken = unbroken});
}

static void report_frames(void)
{
    struct sim_foreign_truth truth;
    sim_foreign_truth(&truth);
    REQUIRE(truth.frames);
    printf("late=%.4f\n", (double)truth.late / (double)truth.frames);
}

/* The variant says whether the GPU preempts its frames. */
void run_beside_renderer(const char *variant)
{
    start_renderer(strcmp(variant, "unbroken") == 0);
    run_one_kernel("3");
    report_frames();
}

/* The variant is "WAVES COUNT FIRST_US THEN_US", and perhaps "looping" and "renderer". In each
 * round, so many launches with waves of the first length are followed by one with the second. */
void alternate_lengths(const char *variant)
{
    enum { WARM_UP = 3, ROUNDS = 20 };
    long numbers[4];
    char *rest = (char *)variant;
    for (int i = 0; i < 4; i++)
        numbers[i] = strtol(rest, &rest, 10);
    CUfunction kernel =
        grid_kernel(strstr(rest, "looping") ? GRID_LOOPING_PTX : GRID_PTX, GRID_KERNEL);
    CUlaunchConfig config = {numbers[0] * GRID_WAVE, 1, 1, GRID_THREADS, 1, 1, .hStream = NULL};
    if (strstr(rest, "renderer"))
        start_renderer(false);
    int fewest = INT_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        if (round == WARM_UP)
            sim_restart_truth();
        for (int i = 0; i <= numbers[1]; i++) {
            bool is_last = i == numbers[1];
            sim_host_work(is_last ? 1371 * SIM_US * round % (17 * SIM_MS) : 0);
            int pieces = grid_launch(kernel, config, numbers[2 + is_last] * SIM_US).pieces;
            CHECK(cuCtxSynchronize());
            fewest = is_last && round >= WARM_UP && pieces < fewest ? pieces : fewest;
        }
    }
    printf("pieces=%d\n", fewest);
    if (strstr(rest, "renderer"))
        report_frames();
}

void interrupt_one_kernel(const char *seconds)
{
    CUfunction kernel = grid_kernel(GRID_PTX, GRID_KERNEL);
    pthread_t bystander = bystander_start();
    grid_run(kernel, ns_of(seconds), NULL);
    bystander_report(bystander);
}

void jump_out_of_one_kernel(const char *seconds)
{
    CUfunction kernel = grid_kernel(GRID_PTX, GRID_KERNEL);
    if (!sigsetjmp(jumper_landing, 1)) {
        jumper_arm(500);
        grid_run(kernel, ns_of(seconds), NULL);
        REQUIRE(!"the launch outlasts the alarm");
    }
    printf("pieces=%d\n", grid_run(kernel, LONG_NS, NULL).pieces);
    jumper_report();
}

void jump_from_local_signal_stack(const char *seconds)
{
    char room[1 << 18];
    stack_t before, after;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, &before) == 0);
    jump_out_of_one_kernel(seconds);
    REQUIRE(sigaltstack(&before, &after) == 0 && after.ss_sp == room && !after.ss_flags);
}
