/* Launches ten million kernels, no two of the same shape, and reports how resident memory grew. */
#include "tests/sim/host.h"

enum { LAUNCHES = 10 * 1000 * 1000, GRID_WIDTH = 4096, SYNC_EVERY = 1000 };

static long resident_kib(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(strchr(line, ' '), NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

int main(void)
{
    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    int64_t ns = 20 * SIM_US;

    long start_kib = resident_kib(), tenth_kib = 0;
    for (unsigned i = 0; i < LAUNCHES; i++) {
        CHECK(cuLaunchKernel(kernel, i % GRID_WIDTH + 1, i / GRID_WIDTH + 1, 1, 32, 1, 1, 0, stream,
                             (void *[]){&ns}, NULL));
        if (i % SYNC_EVERY == 0)
            CHECK(cuStreamSynchronize(stream));
        if (i == LAUNCHES / 10)
            tenth_kib = resident_kib();
    }
    long end_kib = resident_kib();
    struct sim_truth truth;
    sim_truth(0, &truth);
    printf("launches=%d duty=%.3f resident_kib=%ld growth_kib=%ld growth_after_first_tenth_kib=%ld "
           "live_events=%d\n",
           LAUNCHES, (double)truth.busy_ns / (double)truth.wall_ns, end_kib, end_kib - start_kib,
           end_kib - tenth_kib, sim_live_events());
    return 0;
}
