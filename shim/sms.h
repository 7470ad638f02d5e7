/* Confines the program's kernels to a share of the multiprocessors. Any thread may call.
 *
 * A green context is a view of a device's primary context whose streams run on fewer
 * multiprocessors. Making one current would be simplest, but only one thread may do that, and the
 * per-thread default stream then fails. So the program keeps its context and its streams, and each
 * kernel makes a detour: a green stream waits for the program's stream, runs the kernel, and is
 * waited for in turn. That also holds inside a capture. */
#ifndef SHIM_SMS_H
#define SHIM_SMS_H

#include "shim/driver/cuda_types.h"
#include "shim/meter/lane.h"
#include "shim/process.h"

struct detour;

static inline bool sms_wanted(void)
{
    return process_is_on() && process_settings.sms;
}

/* NULL if the launch is to go to its own stream. Otherwise it goes to sms_stream(), and
 * sms_end_detour() must follow. `stream` is not NULL. */
struct detour *sms_begin_detour(CUstream stream);
CUstream sms_stream(const struct detour *detour);
void sms_end_detour(struct detour *detour);

/* Before a stream is destroyed. The next with its handle must not queue behind its kernels. */
void sms_forget_stream(struct lane_key key);

/* Before the device's primary context is reset, or released by its last holder. */
void sms_abandon(CUdevice device);

/* How many multiprocessors the program's kernels run on, and how many the device has. */
int sms_in_use(CUdevice device);
int sms_of_device(CUdevice device);

/* The hook of cuDeviceGetAttribute(), so that kernels size themselves to fit. */
struct sms_call {
    int *count; /* NULL for another attribute */
    CUdevice device;
};

static inline void sms_begin(struct sms_call *call, int *count, CUdevice device)
{
    *call = (struct sms_call){count, device};
}

void sms_end(const struct sms_call *call, CUresult result);

/* The hook of cuStreamAttachMemAsync(). Where the GPU cannot page managed memory, a kernel may
 * touch what is attached to one stream only from that stream, so detours must stop. */
struct sms_attach_call {
    CUstream stream; /* NULL for another kind of attachment */
};

#define sms_attach_wanted sms_wanted

static inline void sms_attach_begin(struct sms_attach_call *call, CUstream default_stream,
                                    CUstream stream, unsigned flags)
{
    call->stream = flags == CU_MEM_ATTACH_SINGLE ? stream ?: default_stream : NULL;
}

void sms_attach_end(const struct sms_attach_call *call, CUresult result);

#endif
