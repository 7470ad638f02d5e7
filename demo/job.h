/* A job that keeps CUDA device 0 busy and measures its own duty. It knows nothing of the shim, and
 * needs no toolkit: it loads the driver at run time and carries its kernel as PTX.
 * The driver stays loaded afterwards. Call from one thread at a time. */
#ifndef DEMO_JOB_H
#define DEMO_JOB_H

#include "shim/driver/cuda_types.h"

#include <stdbool.h>

enum job_outcome { JOB_DONE, JOB_NO_GPU, JOB_FAILED };

struct job_report {
    char gpu[128];
    long kernels;
    double wall_s;
    double duty;     /* Kernels done, times their known length, over wall time. */
    char error[256]; /* Why, unless the outcome is JOB_DONE. */
};

enum job_outcome job_run(double seconds, struct job_report *report);

/* The rest is job_run() in steps, for `gputhrottle doctor`. A step that fails says why in the
 * report. */

/* How the job finds cuLaunchKernel. */
enum job_route { JOB_PROC_ADDRESS, JOB_DLSYM, JOB_LINKED, JOB_ROUTES };

#define JOB_DRIVER_CALLS(X)                                                                        \
    X(cuInit, (unsigned))                                                                          \
    X(cuDeviceGet, (CUdevice *, int))                                                              \
    X(cuDeviceGetName, (char *, int, CUdevice))                                                    \
    X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                                           \
    X(cuDevicePrimaryCtxRelease_v2, (CUdevice))                                                    \
    X(cuCtxSetCurrent, (CUcontext))                                                                \
    X(cuCtxSynchronize, (void))                                                                    \
    X(cuModuleLoadData, (CUmodule *, const void *))                                                \
    X(cuModuleUnload, (CUmodule))                                                                  \
    X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                                 \
    X(cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,     \
                       unsigned, CUstream, void **, void **))

struct job {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define JOB_MEMBER(name, parameters) CUresult(*name) parameters;
    JOB_DRIVER_CALLS(JOB_MEMBER)
    void *driver;
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction spin;
    struct job_report *report;
};

/* Close the job whether or not it opened. */
enum job_outcome job_open(struct job *job, enum job_route route, struct job_report *report);
void job_close(struct job *job);

bool job_spin(struct job *job, int kernels, uint64_t length_ns); /* Does not wait for them. */
bool job_measure(struct job *job, double seconds);

bool job_check(struct job *job, const char *call, CUresult result);
#define JOB_CALL(job, name, ...) job_check(job, #name, (job)->name(__VA_ARGS__))

#endif
