/* Uses CUDA with a stderr that cannot be written to, and never writes there itself.
 * Argument: `closed`, or `broken` for a pipe with no reader. */
#include "demo/job.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void break_stderr(void)
{
    int ends[2];
    if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0 || close(ends[0]) != 0)
        err(1, "pipe");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "expected closed or broken");
    if (strcmp(argv[1], "closed") == 0)
        close(STDERR_FILENO);
    else
        break_stderr();

    struct job_report report;
    enum job_outcome outcome = job_run(0, &report);

    sigset_t blocked;
    struct sigaction action;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigaction(SIGPIPE, NULL, &action);
    printf("kernels=%ld sigpipe_blocked=%d sigpipe_default=%d stderr_error=%d %s\n", report.kernels,
           sigismember(&blocked, SIGPIPE), action.sa_handler == SIG_DFL, ferror(stderr),
           report.error);
    return outcome != JOB_DONE;
}
