/* The one path of every launch, be it the program's or a piece of a cut one: wait, meter, submit.
 * Any thread may call, from a hook and with no lock held. */
#pragma once

#include <stdatomic.h>

#include "shim/launch/fast_path.h"
#include "shim/launch/stream_order.h"

struct launch {
    struct work work;
    CUstream stream; /* not NULL: a default stream goes by its special handle */

    /* Makes the driver's call, on `green` in place of the launch's own stream unless it is NULL. */
    CUresult (*submit)(const struct launch *launch, CUstream green);
    void *subject;        /* for `submit` */
    bool may_be_confined; /* `submit` can take another stream */
    /* As the program gave them, if it launches a kernel. */
    const CUlaunchConfig *config;
    void **values, **extra;

    bool ran_in_pieces; /* afterwards; some of it has then run even if it failed */

    struct stream_key key; /* has a context only if the stream has just been found not capturing */
};

/* Only for work with a `sized_for_ns`. It was not submitted. */
#define LAUNCH_TOO_LONG CUDA_ERROR_NOT_READY

CUresult launch_run(const struct launch *launch);

/* Its last step, for a caller that has a ticket from the fast path. */
void launch_finish(const struct ticket *ticket, CUresult result);

static inline CUresult launch_end(struct ticket *ticket, CUresult result)
{
    if (ticket->slips)
        stream_order_slip_out(&ticket->guard);
    if (!ticket->fast || result != CUDA_SUCCESS)
        launch_finish(ticket, result);
    return result;
}

static inline struct work launch_describe_kernel(CUfunction function, const CUlaunchConfig *config)
{
    uint64_t grid_x = config->gridDimX, grid_y = config->gridDimY, grid_z = config->gridDimZ;
    uint64_t block_x = config->blockDimX, block_y = config->blockDimY, block_z = config->blockDimZ;
    uint64_t grid = grid_x | grid_y << 32 | grid_z << 48;
    uint64_t block =
        block_x | block_y << 12 | block_z << 24 | (uint64_t)config->sharedMemBytes << 32;
    return (struct work){
        .code = function,
        .shape = grid * UINT64_C(0xff51afd7ed558ccd) + block * UINT64_C(0xc4ceb9fe1a85ec53),
        .threads = grid_x * grid_y * grid_z * block_x * block_y * block_z,
    };
}
