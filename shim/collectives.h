/* Tells NCCL's kernels from others. Any thread may call; no lock is taken.
 *
 * A collective spins until every rank has joined. Billing that would make each rank sleep for the
 * time that it spent waiting for the others' sleeps, without end. Drivers before CUDA 12.3 cannot
 * name a kernel, so with those the handles are noted as the program looks them up. */
#ifndef SHIM_COLLECTIVES_H
#define SHIM_COLLECTIVES_H

#include "shim/driver/driver.h"
#include "shim/process.h"

struct collectives_call {
    void *const *handle; /* where the driver puts its answer */
    const char *name;
};

static inline bool collectives_wanted(void)
{
    return process_is_on() && !driver.cuFuncGetName;
}

static inline void collectives_begin(struct collectives_call *call, void *handle, const char *name)
{
    *call = (struct collectives_call){handle, name};
}

void collectives_end(const struct collectives_call *call, CUresult result);

bool collectives_include(CUfunction function);

#endif
