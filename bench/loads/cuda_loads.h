/* The CUDA C loads, as serve.c drives them from its one thread. A CUDA error ends the process. */
#ifndef BENCH_CUDA_LOADS_H
#define BENCH_CUDA_LOADS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct load;

/* Null for an unknown name. */
const struct load *load_find(const char *name);

/* Warms the load up from a fixed state, and returns a checksum of what it computed. */
uint64_t load_prepare(const struct load *load);

void load_step(const struct load *load);

/* How many kernels have finished since the process began. Makes no CUDA call. */
uint64_t load_finished(const struct load *load);

void load_drain(void);

#ifdef __cplusplus
}
#endif
#endif
