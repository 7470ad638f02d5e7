/* Runs the job and prints what it measured. With --probe, only names the GPU that it would use. */
#include "demo/job.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

enum { RUN_S = 2 };

int main(int argc, char **argv)
{
    bool probe = argc == 2 && strcmp(argv[1], "--probe") == 0;
    if (argc > 1 && !probe) {
        fprintf(stderr, "usage: %s [--probe]\n", argv[0]);
        return EX_USAGE;
    }

    struct job_report report;
    enum job_outcome outcome = job_run(probe ? 0 : RUN_S, &report);
    if (outcome != JOB_DONE) {
        fprintf(stderr, "%s\n", report.error);
        return outcome == JOB_NO_GPU ? EX_UNAVAILABLE : EX_SOFTWARE;
    }

    if (probe)
        puts(report.gpu);
    else
        printf("%ld kernels of 1 ms in %.2f s: duty=%.1f%%\n", report.kernels, report.wall_s,
               report.duty * 100);
    return 0;
}
