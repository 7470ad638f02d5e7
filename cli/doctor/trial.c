#include "cli/doctor/trial.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/doctor/child.h"
#include "include/gputhrottle.h"

#define TRIAL_S 0.5

const char *trial_route_name(enum job_route route)
{
    static const char *const names[JOB_ROUTES] = {
        [JOB_PROC_ADDRESS] = "cuGetProcAddress", [JOB_DLSYM] = "dlsym", [JOB_LINKED] = "linking"};
    return names[route];
}

bool trial_run(struct trial *trial, enum job_route route, const char *duty, struct error *error)
{
    struct child child;
    if (!child_start(&child, trial_route_name(route), duty, error))
        return false;
    const char *answer = child_read(&child, error);
    child_finish(&child);
    if (!answer)
        return false;
    char *next;
    trial->kernels = strtol(answer, &next, 10);
    trial->launches = strtol(next, &next, 10);
    trial->duty = strtod(next, NULL);
    return true;
}

static long launches_seen(void)
{
    __typeof__(gputhrottle_get_figures) *get = dlsym(RTLD_DEFAULT, "gputhrottle_get_figures");
    struct gputhrottle_figures figures = {0};
    if (get)
        get(0, &figures, sizeof(figures));
    return (long)figures.launches;
}

bool trial_play(enum job_route route)
{
    struct job job;
    struct job_report report;
    bool done = job_open(&job, route, &report) == JOB_DONE && job_measure(&job, TRIAL_S);
    if (done)
        printf(CHILD_OK "%ld %ld %f\n", report.kernels, launches_seen(), report.duty);
    else
        puts(report.error);
    fflush(stdout);
    job_close(&job);
    return done;
}
