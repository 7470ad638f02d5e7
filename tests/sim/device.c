/* Start-up and the list of GPUs. A "gpu" is a card; a "device" is its ordinal in this process. */
#include "tests/sim/driver.h"
#include "tests/sim/truth.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int visible[SIM_MAX_GPUS];
static int visible_count;

/* GPU 0 is GPU-a0a0a0a0-a0a0-..., GPU 1 is GPU-a1a1a1a1-a1a1-..., and so on. */
enum { FIRST_UUID_BYTE = 0xa0 };

static int parse_gpu(const char *entry)
{
    if (strncmp(entry, "GPU-a", 5) == 0)
        return entry[5] - '0';
    char *end;
    long gpu = strtol(entry, &end, 10);
    return end == entry ? -1 : (int)gpu;
}

static void list_devices(void)
{
    const char *setting = getenv("SIM_GPUS");
    long gpus = setting ? strtol(setting, NULL, 10) : 1;
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    if (!entry)
        entry = "0,1,2,3,4,5,6,7";
    /* As with the real driver, the list ends at its first invalid entry. */
    while (visible_count < SIM_MAX_GPUS) {
        int gpu = parse_gpu(entry);
        if (gpu < 0 || gpu >= gpus || gpu >= SIM_MAX_GPUS)
            break;
        visible[visible_count++] = gpu;
        entry = strchrnul(entry, ',');
        entry += *entry == ',';
    }
}

CUresult device_init(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (visible_count)
        return CUDA_SUCCESS;
    list_devices();
    if (!visible_count)
        return CUDA_ERROR_NO_DEVICE;
    truth_restart(engine_own_client(), engine_now_ns());
    gate_open();
    return CUDA_SUCCESS;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int device_gpu(CUdevice device)
{
    return visible[device];
}

CUresult device_count(int *count)
{
    *count = visible_count;
    return CUDA_SUCCESS;
}

CUresult device_get(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult device_name(char *name, int size, CUdevice device)
{
    TRY(device_check(device));
    (void)snprintf(name, (size_t)size, "Simulated GPU %d", device_gpu(device));
    return CUDA_SUCCESS;
}

CUresult device_uuid(CUuuid *uuid, CUdevice device)
{
    TRY(device_check(device));
    memset(uuid, FIRST_UUID_BYTE + device_gpu(device), sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult device_attribute(int *value, int attribute, CUdevice device)
{
    enum { MULTIPROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
    TRY(device_check(device));
    switch (attribute) {
    case MULTIPROCESSOR_COUNT:
        *value = SIM_MULTIPROCESSORS;
        return CUDA_SUCCESS;
    case CAPABILITY_MAJOR:
        *value = 9;
        return CUDA_SUCCESS;
    case CAPABILITY_MINOR:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: /* as on a Jetson */
        *value = 0;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}
