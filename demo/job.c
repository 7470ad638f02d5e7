#include "demo/job.h"

#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

enum {
    KERNEL_NS = 1000000,
    PROC_ADDRESS_VERSION = 11030, /* The first that has cuGetProcAddress. */
    BATCH = 20, /* Long enough to hide the gap at each wait, short enough to stop on time. */
};

/* Spins on the GPU's wall clock, so its length is the same on every card and at every clock rate.
 */
static const char spin_ptx[] = ".version 6.0\n"
                               ".target sm_50\n"
                               ".address_size 64\n"
                               ".visible .entry spin(.param .u64 ns)\n"
                               "{\n"
                               "    .reg .u64 %length, %end, %now;\n"
                               "    .reg .pred %early;\n"
                               "    ld.param.u64 %length, [ns];\n"
                               "    mov.u64 %now, %globaltimer;\n"
                               "    add.u64 %end, %now, %length;\n"
                               "again:\n"
                               "    mov.u64 %now, %globaltimer;\n"
                               "    setp.lt.u64 %early, %now, %end;\n"
                               "    @%early bra again;\n"
                               "    ret;\n"
                               "}\n";

/* The loader binds this at start-up just as in a program linked against the driver, but leaves it
 * null if no library that is loaded by then has it. */
extern CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                               unsigned, unsigned, CUstream, void **, void **)
    __attribute__((weak));

bool job_check(struct job *job, const char *call, CUresult result)
{
    if (result != CUDA_SUCCESS)
        snprintf(job->report->error, sizeof job->report->error, "%s failed with CUDA error %d",
                 call, result);
    return result == CUDA_SUCCESS;
}

static bool load_driver(struct job *job)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
#define AND_FIND(name, parameters) &&(job->name = dlsym(driver, #name))
    job->driver = driver;
    if (driver JOB_DRIVER_CALLS(AND_FIND))
        return true;
    snprintf(job->report->error, sizeof job->report->error, "%s", dlerror());
    return false;
}

static bool take_route(struct job *job, enum job_route route)
{
    if (route == JOB_LINKED)
        job->cuLaunchKernel = cuLaunchKernel;
    if (route == JOB_PROC_ADDRESS) {
        CUresult (*look_up)(const char *, void **, int, cuuint64_t) =
            dlsym(job->driver, "cuGetProcAddress");
        void *launch = NULL;
        if (look_up)
            look_up("cuLaunchKernel", &launch, PROC_ADDRESS_VERSION, CU_GET_PROC_ADDRESS_DEFAULT);
        job->cuLaunchKernel = launch;
    }
    if (!job->cuLaunchKernel)
        snprintf(job->report->error, sizeof job->report->error,
                 "cuLaunchKernel cannot be found by this route");
    return job->cuLaunchKernel;
}

enum job_outcome job_open(struct job *job, enum job_route route, struct job_report *report)
{
    *report = (struct job_report){0};
    *job = (struct job){.report = report};
    if (!load_driver(job) || !JOB_CALL(job, cuInit, 0) ||
        !JOB_CALL(job, cuDeviceGet, &job->device, 0))
        return JOB_NO_GPU;
    bool opened = take_route(job, route) &&
                  JOB_CALL(job, cuDeviceGetName, report->gpu, sizeof report->gpu, job->device) &&
                  JOB_CALL(job, cuDevicePrimaryCtxRetain, &job->context, job->device) &&
                  JOB_CALL(job, cuCtxSetCurrent, job->context) &&
                  JOB_CALL(job, cuModuleLoadData, &job->module, spin_ptx) &&
                  JOB_CALL(job, cuModuleGetFunction, &job->spin, job->module, "spin");
    return opened ? JOB_DONE : JOB_FAILED;
}

void job_close(struct job *job)
{
    if (job->module)
        job->cuModuleUnload(job->module);
    if (job->context)
        job->cuDevicePrimaryCtxRelease_v2(job->device);
}

bool job_spin(struct job *job, int kernels, uint64_t length_ns)
{
    void *parameters[] = {&length_ns};
    for (int i = 0; i < kernels; i++)
        if (!JOB_CALL(job, cuLaunchKernel, job->spin, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL))
            return false;
    return true;
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool run_batch(struct job *job)
{
    return job_spin(job, BATCH, KERNEL_NS) && JOB_CALL(job, cuCtxSynchronize);
}

bool job_measure(struct job *job, double seconds)
{
    /* The first launch loads code, which is not GPU time. */
    if (!run_batch(job))
        return false;

    struct job_report *report = job->report;
    double start_s = now_s();
    do {
        if (!run_batch(job))
            return false;
        report->kernels += BATCH;
        report->wall_s = now_s() - start_s;
    } while (report->wall_s < seconds);
    report->duty = (double)report->kernels * KERNEL_NS / 1e9 / report->wall_s;
    return true;
}

enum job_outcome job_run(double seconds, struct job_report *report)
{
    struct job job;
    enum job_outcome outcome = job_open(&job, JOB_DLSYM, report);
    if (outcome == JOB_DONE && !job_measure(&job, seconds))
        outcome = JOB_FAILED;
    job_close(&job);
    return outcome;
}
