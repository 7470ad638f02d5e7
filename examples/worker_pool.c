/* A pool of worker processes with one GPU between them. For each task, a worker takes the GPU if no
 * other has it, and otherwise computes on its CPU rather than wait.
 *
 *     make examples && build/examples/worker_pool
 *
 * The two compute_ functions stand for your own. Without a GPU, every task goes to a CPU. */
#include "demo/job.h"
#include "include/gputhrottle.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 4, TASKS = 24, DEVICE = 0, CPU_TASK_US = 150000 };

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool compute_on_gpu(void)
{
    struct job_report report;
    if (job_run(0, &report) == JOB_DONE)
        return true;
    fprintf(stderr, "%s\n", report.error);
    return false;
}

static bool compute_on_cpu(void)
{
    return usleep(CPU_TASK_US) == 0;
}

static bool do_task(int worker, int task)
{
    /* Asking gputhrottle_busy() would not do: two workers could both hear "free". */
    bool has_gpu = gputhrottle_try_acquire(DEVICE) == GPUTHROTTLE_OK;
    double start_s = now_s();
    bool done = has_gpu ? compute_on_gpu() : compute_on_cpu();
    double end_s = now_s();
    if (has_gpu)
        gputhrottle_release(DEVICE);

    dprintf(STDOUT_FILENO, "%s task=%d worker=%d start=%.6f end=%.6f\n", has_gpu ? "GPU" : "CPU",
            task, worker, start_s, end_s);
    return done;
}

static int work(int worker, atomic_int *next_task)
{
    for (int task; (task = (*next_task)++) < TASKS;)
        if (!do_task(worker, task))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

int main(void)
{
    atomic_int *next_task =
        mmap(NULL, sizeof *next_task, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (next_task == MAP_FAILED) {
        perror("mmap");
        return EXIT_FAILURE;
    }

    /* CUDA does not survive a fork, so the parent calls neither it nor gputhrottle. */
    for (int worker = 0; worker < WORKERS; worker++) {
        pid_t pid = fork();
        if (pid == 0)
            return work(worker, next_task);
        if (pid < 0)
            perror("fork");
    }

    int succeeded = 0;
    for (int status; wait(&status) > 0;)
        succeeded += status == 0;
    return succeeded == WORKERS ? EXIT_SUCCESS : EXIT_FAILURE;
}
