/* The record of what each client really did on each GPU, in constant memory. Times must come in
 * order, and the caller provides the locking. */
#ifndef TESTS_SIM_TRUTH_H
#define TESTS_SIM_TRUTH_H

#include "tests/sim/sim.h"

void truth_set_up(void);
void truth_kernels_start(int client, int gpu, int64_t now_ns);
void truth_kernels_end(int client, int gpu, int64_t now_ns, int kernels, int64_t work_ns);
void truth_restart(int client, int64_t now_ns);
void truth_read(int client, int gpu, int64_t now_ns, struct sim_truth *truth);
struct sim_usage truth_usage(int client, int gpu, int64_t now_ns);

#endif
