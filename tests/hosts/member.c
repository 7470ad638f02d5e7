/* member LEDGER ACCOUNT [watched]
 * Runs short kernels on the real clock until the ledger closes, and accounts for them there. */
#include "tests/sim/host.h"
#include "tests/sim/ledger.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>

#define KERNEL_NS (500 * SIM_US)

static struct ledger *ledger;
static struct ledger_account *account;
static atomic_int ticks_without_progress;

/* The wall clock would blame the shim for time in which this process was stopped or the machine
 * was busy. These ticks pass only while a thread of this process that wants to run can do so. */
static void *watch_for_stalls(void *unused)
{
    while (!ledger->closing) {
        usleep(LEDGER_TICK_MS * 1000);
        int ticks = ticks_without_progress++;
        if (ticks > account->longest_stall_ticks)
            account->longest_stall_ticks = ticks;
    }
    return unused;
}

/* One processor of a virtual machine may stall while another runs. Later threads inherit this. */
static void stay_on_this_processor(void)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(sched_getcpu(), &only);
    REQUIRE(sched_setaffinity(0, sizeof only, &only) == 0);
}

static void await_start(const char *path)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    REQUIRE(ledger != MAP_FAILED);
    ledger->arrived++;
    REQUIRE(flock(descriptor, LOCK_SH) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    unsigned long index = strtoul(argv[2], NULL, 10);
    REQUIRE(index < LEDGER_ACCOUNTS);
    await_start(argv[1]);
    account = &ledger->accounts[index];

    host_open(0);
    CUfunction kernel = host_kernel("spin");
    CUstream stream = host_stream(CU_STREAM_NON_BLOCKING);
    pthread_t watcher;
    bool watched = argc > 3;
    if (watched) {
        stay_on_this_processor();
        REQUIRE(pthread_create(&watcher, NULL, watch_for_stalls, NULL) == 0);
    }
    while (!ledger->closing) {
        CHECK(host_launch(kernel, stream, KERNEL_NS));
        CHECK(cuStreamSynchronize(stream));
        account->work_ns += KERNEL_NS;
        ticks_without_progress = 0;
    }
    if (watched)
        pthread_join(watcher, NULL);
    return 0;
}
