/* Measures how the GPU takes turns between two processes.
 *
 * A kernel here reads the GPU's clock in a loop and notes each jump, while a rival process spins.
 * The time between jumps is our slice. A jump is the rival's slice and two switches. */
#ifndef CLI_DOCTOR_SLICES_H
#define CLI_DOCTOR_SLICES_H

#include "cli/error.h"
#include "demo/job.h"

#define RIVAL_ROLE "rival"

struct slices {
    int turns;
    int64_t on_ns, off_ns; /* medians */
};

/* The job must be open. */
bool slices_measure(struct slices *slices, struct job *job, struct error *error);

/* The child's part. */
bool slices_play_rival(void);

#endif
