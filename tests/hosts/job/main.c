#include "tests/hosts/job/job.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { REUSED_DESCRIPTORS = 16 };

static struct options options;
static int64_t warm_ns, end_ns;
static struct sim_truth truths[SIM_MAX_GPUS];
static struct sim_foreign_truth foreign_truth;
static atomic_flag started = ATOMIC_FLAG_INIT, ended = ATOMIC_FLAG_INIT;
static atomic_long launches, ticks;

static int64_t from_seconds(double seconds)
{
    return (int64_t)(seconds * SIM_SECOND);
}

static CUstream stream_of_kind(const char *kind)
{
    if (strcmp(kind, "null") == 0)
        return NULL;
    if (strcmp(kind, "per-thread") == 0)
        return CU_STREAM_PER_THREAD;
    if (strcmp(kind, "blocking") == 0)
        return host_stream(CU_STREAM_DEFAULT);
    REQUIRE(strcmp(kind, "non-blocking") == 0);
    return host_stream(CU_STREAM_NON_BLOCKING);
}

static void prepare(struct worker *worker, int index)
{
    *worker = (struct worker){
        .launch = call_named(options.call),
        .stream_count = (int)options.streams,
        .kernel_ns = (int64_t)(options.kernel_us * SIM_US),
        .random = {(unsigned short)index, (unsigned short)options.seed},
    };
    host_open(index % (int)options.devices);
    for (int i = 0; i < worker->stream_count; i++)
        worker->streams[i] = stream_of_kind(options.stream);
    for (int i = 0; i < MAX_KERNELS; i++)
        worker->kernels[i] = host_kernel("spin");
}

static void run_until(struct worker *worker, int64_t deadline_ns)
{
    load_step *step = load_named(options.load);
    int64_t sync_every = (int64_t)options.sync_every;
    while (sim_now_ns() < deadline_ns) {
        step(worker);
        worker->steps++;
        if (sync_every && worker->steps % sync_every == 0)
            for (int i = 0; i < worker->stream_count; i++)
                CHECK(cuStreamSynchronize(worker->streams[i]));
        if (options.host_us > 0)
            sim_host_work((int64_t)(options.host_us * SIM_US));
    }
}

/* As a daemon does. */
static void replace_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
    for (int i = 1; i <= REUSED_DESCRIPTORS; i++)
        REQUIRE(memfd_create("own", 0) == STDERR_FILENO + i);
}

static void require_descriptors_untouched(void)
{
    struct stat status;
    for (int i = 1; i <= REUSED_DESCRIPTORS; i++)
        REQUIRE(fstat(STDERR_FILENO + i, &status) == 0 && status.st_size == 0);
}

/* The measurement ends with work still queued, so that draining it does not count. */
static void work(int index, void *unused)
{
    (void)unused;
    struct worker worker;
    prepare(&worker, index);
    run_until(&worker, warm_ns);
    if (options.pause_s > 0)
        sim_host_work(from_seconds(options.pause_s));
    if (!atomic_flag_test_and_set(&started)) {
        if (options.close_descriptors > 0)
            replace_descriptors();
        sim_restart_truth();
    }
    run_until(&worker, end_ns);
    if (!atomic_flag_test_and_set(&ended)) {
        for (int gpu = 0; gpu < SIM_MAX_GPUS; gpu++)
            sim_truth(gpu, &truths[gpu]);
        sim_foreign_truth(&foreign_truth);
    }
    CHECK(cuCtxSynchronize());
    launches += worker.launches;
}

static void report(void)
{
    for (int gpu = 0; gpu < SIM_MAX_GPUS; gpu++) {
        const struct sim_truth *truth = &truths[gpu];
        if (!truth->kernels)
            continue;
        printf("duty%d=%.4f work%d=%.4f burst_ms%d=%.2f\n", gpu,
               (double)truth->busy_ns / (double)truth->wall_ns, gpu,
               (double)truth->work_ns / (double)truth->wall_ns, gpu,
               (double)truth->longest_burst_ns / SIM_MS);
    }
    if (*options.foreign)
        rival_report(&foreign_truth);
    printf("launches=%ld calls=%lld ticks=%ld violations=%d\nwindows:", launches,
           (long long)sim_calls(options.count), ticks, sim_violations());
    for (int i = 0; i < truths[0].windows; i++)
        printf(" %.3f", (double)truths[0].window_busy_ns[i] / SIM_WINDOW_NS);
    printf("\n");
}

static void tick(int signal)
{
    (void)signal;
    ticks++;
}

static void start_timer(void)
{
    struct timeval period = {.tv_usec = (suseconds_t)options.timer_us};
    REQUIRE(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) == 0);
}

static void continue_in_child(void)
{
    pid_t child = fork();
    if (child == 0)
        return;
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    exit(status == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    (void)argc;
    options_parse(&options, argv + 1);
    if (options.fork > 0)
        continue_in_child();
    if (options.timer_us > 0)
        start_timer();

    warm_ns = sim_now_ns() + from_seconds(options.warm_up_s);
    end_ns = warm_ns + from_seconds(options.pause_s + options.seconds);
    rival_start(&options, warm_ns + from_seconds(options.pause_s));
    int threads = (int)(options.threads * options.devices);
    /* Signals go to the main thread, so it has to be the one that launches. */
    if (threads == 1)
        work(0, NULL);
    else
        sim_run_threads(threads, work, NULL);
    if (options.close_descriptors > 0)
        require_descriptors_untouched();
    report();
    return 0;
}
