/* One GPU as this process uses it: a meter and a budget under one lock. Any thread may call.
 *
 * The lock is never held across a sleep, the program's own call or cuEventRecord(), any of which
 * may block on work that another thread has yet to launch. No thread holds two GPUs' locks. */
#ifndef SHIM_GPU_H
#define SHIM_GPU_H

#include <pthread.h>

#include "shim/meter/meter.h"
#include "shim/pace/breather.h"
#include "shim/sharing.h"
#include "shim/slice/report.h"
#include "shim/thermostat.h"
#include "shim/yielding.h"

struct gpu {
    int ordinal;
    int multiprocessors, all_multiprocessors; /* 0 unless it is confined to some */
    pthread_mutex_t lock;                     /* guards all below */
    int teardowns; /* calls under way that may end its contexts; meanwhile we use none */
    int64_t audit_due_ns;
    int64_t started_ns;
    int64_t slept_ns;
    int64_t blocked_ns; /* in the program's own waits, counted only beside rivals */
    uint64_t launches, marks, sleeps;
    struct budget budget;
    struct breather breather;
    struct yielding yielding;
    struct thermostat thermostat;
    struct report report;
    struct meter meter;
    struct sharing sharing;
};

/* NULL unless the process has launched on it. */
struct gpu *gpu_at(int ordinal);

/* Iterates over those GPUs, starting from NULL. */
struct gpu *gpu_next(const struct gpu *gpu);

/* `stream` is not NULL: a default stream goes by its special handle. */
CUresult gpu_lane_key(CUstream stream, struct lane_key *key);

/* Both return the lane's GPU, locked, or NULL. The first gives a NULL lane if the stream has none
 * yet; the second makes the lane, and the GPU too. */
struct gpu *gpu_lock_existing(struct lane_key key, struct lane **lane);
struct gpu *gpu_lock_lane(struct lane_key key, struct lane **lane);

static inline void gpu_lock(struct gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
}

static inline void gpu_unlock(struct gpu *gpu)
{
    pthread_mutex_unlock(&gpu->lock);
}

static inline bool gpu_cap_binds(const struct gpu *gpu, int64_t now)
{
    return now < gpu->breather.binding_until_ns;
}

static inline bool gpu_is_alert(const struct gpu *gpu, int64_t now)
{
    return gpu->yielding.on && yield_is_alert(&gpu->yielding.governor, now);
}

/* Whether the limit may drop at any moment. */
static inline bool gpu_is_agile(const struct gpu *gpu)
{
    return gpu->yielding.on || gpu->thermostat.running || gpu->sharing.neighbours.has_reserver;
}

/* The meter works harder under a lower cap. Agility needs segments of about a millisecond. */
static inline share_t gpu_metering_duty(const struct gpu *gpu)
{
    return (share_t)min64(gpu->budget.duty, gpu_is_agile(gpu) ? SHARE_ALL / 4 * 3 : SHARE_ALL);
}

/* Meters and debits an admitted launch. Needs the lock. */
static inline struct charge gpu_enter(struct gpu *gpu, struct lane *lane, const struct work *work,
                                      const struct forecast *forecast, bool watched, int64_t now)
{
    struct charge charge = meter_enter(&gpu->meter, lane, work, forecast, watched, now);
    budget_debit(&gpu->budget, charge.debit_ns);
    gpu->launches++;
    return charge;
}

/* Bills finished work to the budget. Needs the lock. */
void gpu_audit(struct gpu *gpu, int64_t now);

#endif
