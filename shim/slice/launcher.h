/* Runs a long launch as pieces of its kernel's twin, each paced as any launch is. Any thread may
 * call, from a hook and with no lock held. */
#ifndef SHIM_SLICE_LAUNCHER_H
#define SHIM_SLICE_LAUNCHER_H

#include "shim/driver/cuda_types.h"
#include "shim/meter/forecast.h"

/* The program's launch. */
struct request {
    const CUlaunchConfig *config;
    void **values, **extra;
};

/* True if the launch has been made, with this result. Otherwise nothing has run, and `work` notes
 * why. `stream` is not NULL. */
bool launcher_try(const struct request *request, CUstream stream, struct work *work,
                  CUresult *result);

#endif
