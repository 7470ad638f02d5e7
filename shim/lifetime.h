/* What surrounds the calls that start the driver or end something that we hold a handle to. The
 * driver reuses handles, and our events die with their context. Any thread may call. */
#ifndef SHIM_LIFETIME_H
#define SHIM_LIFETIME_H

#include "shim/gpu.h"
#include "shim/process.h"

enum lifetime_event {
    LIFETIME_DRIVER_STARTS,
    LIFETIME_CONTEXT_ENDS,
    LIFETIME_GREEN_CONTEXT_ENDS,
    LIFETIME_CODE_ENDS,
    LIFETIME_GRAPH_ENDS,
    LIFETIME_PRIMARY_RETAINED, /* these three take a device, the others a handle */
    LIFETIME_PRIMARY_RESETS,
    LIFETIME_PRIMARY_RELEASED, /* which ends it only if this was the last user */
};

struct lifetime_call {
    struct gpu *gpu; /* whose primary context may be ending */
    CUdevice device;
    bool retains, releases;
    bool has_turn;
    int cancel_state;
    CUcontext *retained;
    unsigned retains_ended; /* when the call began */
};

static inline bool lifetime_wanted(void)
{
    return process_mode != PROCESS_OFF;
}

void lifetime_begin(struct lifetime_call *call, enum lifetime_event event, void *handle,
                    CUdevice device);
void lifetime_end(struct lifetime_call *call, CUresult result);

/* -1 unless the program has retained this as a primary context. */
CUdevice lifetime_device_of_primary(CUcontext context);

#endif
