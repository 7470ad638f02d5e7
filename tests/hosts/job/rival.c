/* The foreign client that the job runs beside. */
#include "tests/hosts/job/job.h"

static int64_t from_ms(double ms)
{
    return (int64_t)(ms * SIM_MS);
}

void rival_start(const struct options *options, int64_t measured_from_ns)
{
    if (!*options->foreign)
        return;
    struct sim_foreign plan = {
        .cost_ns = from_ms(options->frame_ms),
        .unbroken = options->unbroken > 0,
        .variation = options->vary,
        .seed = (unsigned)options->seed,
        .start_ns = measured_from_ns + from_ms(1000 * options->foreign_start_s),
        .stop_ns = measured_from_ns + from_ms(1000 * options->foreign_stop_s),
    };
    if (plan.start_ns < sim_now_ns())
        plan.start_ns = sim_now_ns();
    if (strcmp(options->foreign, "renderer") == 0)
        plan.period_ns = from_ms(1000 / options->hz);
    else if (strcmp(options->foreign, "requests") == 0)
        plan.mean_gap_ns = from_ms(options->gap_ms);
    else
        REQUIRE(strcmp(options->foreign, "greedy") == 0);
    REQUIRE(plan.cost_ns > 0 && plan.variation >= 0 && plan.variation < 1);
    sim_start_foreign(&plan);
}

void rival_report(const struct sim_foreign_truth *truth)
{
    double frames = truth->frames ? (double)truth->frames : 1;
    printf("frames=%lld late=%.4f delayed=%.4f p50_ms=%.2f p99_ms=%.2f max_ms=%.2f "
           "foreign_duty=%.4f last_bad_ms=%.1f\n",
           (long long)truth->frames, (double)truth->late / frames, (double)truth->delayed / frames,
           (double)truth->p50_ns / SIM_MS, (double)truth->p99_ns / SIM_MS,
           (double)truth->max_ns / SIM_MS, (double)truth->busy_ns / (double)truth->wall_ns,
           (double)truth->last_bad_ns / SIM_MS);
}
