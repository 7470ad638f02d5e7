/* Decides which client owns a GPU. It keeps the GPU until it runs out of work or, if another has
 * work waiting, until its slice ends. Slices renew while nobody waits. The caller provides the
 * locking, and a zeroed slicer is a GPU that was never used. */
#ifndef TESTS_SIM_SLICER_H
#define TESTS_SIM_SLICER_H

#include <stdint.h>

/* Measured on an H200, where two compute processes each run for 2.1 ms and then wait for 2.4. */
enum { SLICE_NS = 2100000, SWITCH_NS = 150000 };

enum { SLICER_NOBODY = -1, SLICER_MAX_CLIENTS = 64 };

struct slicer {
    enum { SLICER_UNUSED, SLICER_IDLE, SLICER_SWITCHING, SLICER_RUNNING } state;
    int owner;
    int64_t since_ns;
};

/* `wanting` has a bit for each client with work for this GPU. INT64_MAX stands for never. */
int64_t slicer_next_change_ns(const struct slicer *slicer, uint64_t wanting, int64_t now_ns);
void slicer_step(struct slicer *slicer, uint64_t wanting, int64_t now_ns);

static inline int slicer_runner(const struct slicer *slicer)
{
    return slicer->state == SLICER_RUNNING ? slicer->owner : SLICER_NOBODY;
}

static inline uint64_t slicer_bit(int client)
{
    return UINT64_C(1) << client;
}

#endif
