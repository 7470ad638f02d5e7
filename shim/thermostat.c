#include "shim/thermostat.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/gpu.h"
#include "shim/os.h"
#include "shim/process.h"
#include "shim/stopwatch.h"

#define STEP_NS (100 * MS)
#define IDLE_NS (5 * SECOND)

static const struct governor {
    const char *variable, *quantity, *unit;
    const int32_t *limit; /* in thousandths, as the sensor reads */
    bool (*read)(const struct sensor *, int64_t *);
    climate_step *step;
} governors[THERMOSTAT_GOVERNORS] = {
    {"MAX_TEMP", "temperature", "C", &process_settings.max_temp_mc, sensor_temperature,
     climate_step_temperature},
    {"MAX_POWER", "power", "W", &process_settings.max_power_mw, sensor_power, climate_step_power},
};

/* NVML must not be in use while the exiting process takes it apart. A reader counts itself and
 * then looks at the flag; the exit handler does the reverse, so one of them sees the other. */
static atomic_int readers;
static atomic_bool exiting;

static void stop_reading(void)
{
    exiting = true;
    struct stopwatch waited = {0};
    while (process_is_on() && readers && stopwatch_read(&waited) < 2 * SECOND)
        os_sleep(1 * MS);
}

bool thermostat_is_wanted(void)
{
    return process_settings.max_temp_mc || process_settings.max_power_mw;
}

/* Exit handlers run in reverse order, so the second one runs before any that NVML has added. */
static void open_sensor(struct gpu *gpu)
{
    struct thermostat *thermostat = &gpu->thermostat;
    (void)atexit(stop_reading);
    sensor_open(&thermostat->sensor, gpu->sharing.uuid);
    (void)atexit(stop_reading);
    for (int i = 0; i < THERMOSTAT_GOVERNORS; i++)
        climate_init(&thermostat->climates[i], *governors[i].limit / 1000.0);
    thermostat->opened = true;
}

/* Returns 0 if there is no limit or no reading. */
static share_t govern(struct gpu *gpu, int index, double usage, double seconds)
{
    const struct governor *governor = &governors[index];
    struct thermostat *thermostat = &gpu->thermostat;
    struct climate *climate = &thermostat->climates[index];
    bool *warned = &thermostat->warned[index];
    int64_t reading;
    if (!*governor->limit)
        return 0;
    if (!governor->read(&thermostat->sensor, &reading)) {
        if (!*warned)
            log_line(LOG_WARN,
                     "GPU %d has no %s sensor that can be read; running without " SETTINGS_PREFIX
                     "%s",
                     gpu->ordinal, governor->quantity, governor->variable);
        *warned = true;
        return 0;
    }

    share_t duty = governor->step(climate, (double)reading / 1000, usage, seconds);
    log_line(LOG_DEBUG, "GPU %d: %d %s at %d per mille of duty; allowing %d", gpu->ordinal,
             (int)(reading / 1000), governor->unit, (int)(usage * 1000),
             (int)(duty / (SHARE_ALL / 1000)));
    if (climate_is_hopeless(climate) && !*warned) {
        *warned = true;
        log_line(LOG_WARN,
                 "GPU %d is at %d %s with this program nearly idle, over " SETTINGS_PREFIX
                 "%s of %d %s; running at the floor of 2%% duty",
                 gpu->ordinal, (int)(climate->reading + 0.5), governor->unit, governor->variable,
                 *governor->limit / 1000, governor->unit);
    }
    return duty;
}

static void step(struct gpu *gpu, share_t *duty, int64_t busy_ns, int64_t elapsed_ns)
{
    readers++;
    if (!exiting && !gpu->thermostat.opened)
        open_sensor(gpu);
    double usage = (double)clamp64(busy_ns, 0, elapsed_ns) / (double)elapsed_ns;
    for (int i = 0; i < THERMOSTAT_GOVERNORS && !exiting; i++)
        duty[i] = govern(gpu, i, usage, (double)elapsed_ns / SECOND);
    readers--;
}

static void *run(void *argument)
{
    struct gpu *gpu = argument;
    struct thermostat *thermostat = &gpu->thermostat;
    gpu_lock(gpu);
    int64_t then = os_now();
    int64_t busy_then = meter_busy_at(&gpu->meter, then);
    /* The first step comes at once: a cold chip gains ten degrees in a few tenths of a second. */
    for (int64_t pause_ns = 1 * MS; then < gpu->sharing.active_until_ns + IDLE_NS;
         pause_ns = STEP_NS) {
        gpu_unlock(gpu);
        os_sleep(pause_ns);
        gpu_lock(gpu);
        int64_t now = os_now();
        int64_t busy_now = meter_busy_at(&gpu->meter, now);
        gpu_unlock(gpu);

        share_t duty[THERMOSTAT_GOVERNORS] = {0};
        step(gpu, duty, busy_now - busy_then, max64(now - then, 1));
        then = now;
        busy_then = busy_now;
        gpu_lock(gpu);
        for (int i = 0; i < THERMOSTAT_GOVERNORS; i++)
            thermostat->duty[i] = duty[i];
    }
    thermostat->running = false;
    gpu_unlock(gpu);
    return NULL;
}

/* The thread blocks every signal, since those are the program's. */
void thermostat_keep_running(struct gpu *gpu)
{
    if (gpu->thermostat.running || !thermostat_is_wanted())
        return;
    gpu->thermostat.running = true;
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run, gpu);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        log_warn_once("cannot start a thread to read the GPU's sensors; running without "
                      "limits on temperature and power");
    else
        pthread_detach(thread);
}
