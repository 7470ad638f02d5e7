#include "tests/sim/truth.h"

#include "tests/sim/shared.h"
#include "tests/sim/slicer.h"

#include <string.h>

#define BURST_BREAK_NS (100 * SIM_US)

static struct record {
    int running;
    int64_t counted_to_ns, burst_start_ns, origin_ns;
    struct sim_usage usage;
    struct sim_truth totals;
} (*records)[SIM_MAX_GPUS];

void truth_set_up(void)
{
    records = shared_map(SHARED_TRUTH, SLICER_MAX_CLIENTS * sizeof *records);
}

static void count_busy_time(struct record *record, int64_t now_ns)
{
    if (!record->running)
        return;
    struct sim_truth *totals = &record->totals;
    record->usage.busy_ns += now_ns - record->counted_to_ns;
    totals->busy_ns += now_ns - record->counted_to_ns;
    if (now_ns - record->burst_start_ns > totals->longest_burst_ns)
        totals->longest_burst_ns = now_ns - record->burst_start_ns;

    int64_t from_ns = record->counted_to_ns - record->origin_ns, to_ns = now_ns - record->origin_ns;
    for (int64_t i = from_ns / SIM_WINDOW_NS; i < SIM_MAX_WINDOWS && from_ns < to_ns; i++) {
        int64_t edge_ns = (i + 1) * SIM_WINDOW_NS;
        totals->window_busy_ns[i] += (edge_ns < to_ns ? edge_ns : to_ns) - from_ns;
        from_ns = edge_ns;
    }
    record->counted_to_ns = now_ns;
}

void truth_kernels_start(int client, int gpu, int64_t now_ns)
{
    struct record *record = &records[client][gpu];
    if (record->running++)
        return;
    if (now_ns - record->counted_to_ns >= BURST_BREAK_NS)
        record->burst_start_ns = now_ns;
    record->counted_to_ns = now_ns;
}

void truth_kernels_end(int client, int gpu, int64_t now_ns, int kernels, int64_t work_ns)
{
    struct record *record = &records[client][gpu];
    count_busy_time(record, now_ns);
    record->running--;
    record->totals.kernels += kernels;
    record->totals.work_ns += work_ns;
    record->usage.work_ns += work_ns;
}

void truth_restart(int client, int64_t now_ns)
{
    for (int gpu = 0; gpu < SIM_MAX_GPUS; gpu++) {
        struct record *record = &records[client][gpu];
        count_busy_time(record, now_ns);
        memset(&record->totals, 0, sizeof record->totals);
        record->origin_ns = record->counted_to_ns = record->burst_start_ns = now_ns;
    }
}

void truth_read(int client, int gpu, int64_t now_ns, struct sim_truth *truth)
{
    struct record *record = &records[client][gpu];
    count_busy_time(record, now_ns);
    *truth = record->totals;
    truth->wall_ns = now_ns - record->origin_ns;
    int64_t windows = truth->wall_ns / SIM_WINDOW_NS;
    truth->windows = windows < SIM_MAX_WINDOWS ? (int)windows : SIM_MAX_WINDOWS;
}

struct sim_usage truth_usage(int client, int gpu, int64_t now_ns)
{
    count_busy_time(&records[client][gpu], now_ns);
    return records[client][gpu].usage;
}
