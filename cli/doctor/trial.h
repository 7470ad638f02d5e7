/* Runs the demo's job under a cap, through `gputhrottle run`, by one route to the driver. */
#ifndef CLI_DOCTOR_TRIAL_H
#define CLI_DOCTOR_TRIAL_H

#include "cli/error.h"
#include "demo/job.h"

struct trial {
    long kernels;  /* that the job timed */
    long launches; /* that the library saw, which include a warm-up */
    double duty;   /* by the job's own clock */
};

const char *trial_route_name(enum job_route route);

bool trial_run(struct trial *trial, enum job_route route, const char *duty, struct error *error);

/* The child's part. Its role is the route's name. */
bool trial_play(enum job_route route);

#endif
