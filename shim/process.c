#include "shim/process.h"

#include <pthread.h>
#include <unistd.h>

#include "shim/driver/driver.h"
#include "shim/gpu.h"
#include "shim/os.h"
#include "shim/own.h"
#include "shim/summary.h"

atomic_int process_mode = PROCESS_UNSTARTED;
atomic_bool process_has_metered;
atomic_bool process_has_catalog;
THREAD_LOCAL bool process_in_hook;
atomic_bool process_wants_figures;
struct settings process_settings;

static void warn(const char *problem, const char *outcome)
{
    log_line(LOG_WARN, "%s; %s", problem, outcome);
}

/* CUDA does not survive a fork, and a lock of ours may be held by a thread that the child lacks.
 * Its destructors may still unload code. A child of a process that has neither launched nor noted
 * any code yet keeps the cap. */
static void after_fork_in_child(void)
{
    if (gpu_next(NULL) || process_has_catalog) {
        process_mode = PROCESS_OFF;
        process_has_metered = false;
        own_disown_rows();
    }
}

static void read_settings(void)
{
    /* Twice, since one of the settings says whether to warn about the others. */
    settings_read(&process_settings, environ, NULL);
    log_set_level(process_settings.log);
    settings_read(&process_settings, environ, warn);
}

void process_read_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
}

/* The argument of start(), to which pthread_once() passes none. */
static THREAD_LOCAL const struct resolved {
    struct driver calls;
    const char *missing;
} * resolved;

static void start(void)
{
    process_read_settings();
    driver = resolved->calls;
    const char *missing = resolved->missing;
    if (missing)
        log_line(LOG_WARN, "the CUDA driver has no %s; running without a cap", missing);
    else
        pthread_atfork(NULL, NULL, after_fork_in_child);
    process_mode = missing ? PROCESS_OFF : PROCESS_WATCHING;
}

/* A lookup waits for the loader's lock, whose holder may be a constructor that is calling CUDA. So
 * each early caller does its own, and none waits for another's. */
void process_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (process_mode != PROCESS_UNSTARTED)
        return;
    struct resolved own = {0};
    own.missing = driver_resolve(&own.calls);
    resolved = &own;
    pthread_once(&once, start);
    resolved = NULL;
}

void process_engage(bool needed)
{
    process_has_metered = true;
    process_mode += needed ? 1 : -1;
}

uint64_t process_thread_id(void)
{
    static _Atomic uint64_t last;
    static THREAD_LOCAL uint64_t id;
    if (!id)
        id = ++last;
    return id;
}

/* The lock's holder may be stuck in the driver, or may be this very thread in a signal handler. */
static bool lock_soon(struct gpu *gpu)
{
    for (int tries = 0; tries < 1000; tries++) {
        if (pthread_mutex_trylock(&gpu->lock) == 0)
            return true;
        os_sleep(100 * US);
    }
    return false;
}

/* The last visit leaves the process's debt on the board, for its group to pay. */
__attribute__((destructor)) static void at_exit(void)
{
    if (!process_is_on())
        return;
    if (!gpu_next(NULL))
        log_line(LOG_SUMMARY, "no launches seen");
    for (struct gpu *gpu = gpu_next(NULL); gpu; gpu = gpu_next(gpu)) {
        if (lock_soon(gpu)) {
            sharing_visit(gpu, false, os_now());
            summary_print(gpu);
            gpu_unlock(gpu);
        }
    }
}
