/* cuGetProcAddress and the driver's version. A lookup gives the newest form of a call that the
 * caller's version knows, and always the very address that is exported. */
#include "tests/sim/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct form {
    const char *name;
    int since;
    void *legacy, *per_thread;
} forms[] = {
#define CALL(name, suffix, since, cost, parameters, body)                                          \
    {#name, since, (void *)name##suffix, (void *)name##suffix},
#define STREAM_CALL(name, suffix, per_thread_suffix, since, cost, parameters, body)                \
    {#name, since, (void *)name##suffix, (void *)name##suffix##per_thread_suffix},
#include "tests/sim/calls.def"
};

static int driver_version(void)
{
    const char *text = getenv("SIM_DRIVER_VERSION");
    return text ? (int)strtol(text, NULL, 10) : SIM_NEWEST_VERSION;
}

CUresult lookup_version(int *version)
{
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult lookup_v2(const char *name, void **address, int version, cuuint64_t flags,
                   CUdriverProcAddressQueryResult *status)
{
    int newest = driver_version();
    if (!name || !address || version > newest ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;

    const struct form *best = NULL;
    CUdriverProcAddressQueryResult miss = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (form->since > newest || strcmp(form->name, name) != 0)
            continue;
        miss = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (form->since <= version && (!best || form->since > best->since))
            best = form;
    }
    *address = NULL;
    if (best)
        *address = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? best->per_thread
                                                                          : best->legacy;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : miss;
    return CUDA_SUCCESS;
}

CUresult lookup_v1(const char *name, void **address, int version, cuuint64_t flags)
{
    CUresult result = lookup_v2(name, address, version, flags, NULL);
    return result == CUDA_SUCCESS && !*address ? CUDA_ERROR_NOT_FOUND : result;
}

CUresult lookup_error(CUresult error, const char **text)
{
    static _Thread_local char buffer[32];
    (void)snprintf(buffer, sizeof buffer, "CUDA_ERROR_%d", (int)error);
    *text = error == CUDA_SUCCESS ? "CUDA_SUCCESS" : buffer;
    return CUDA_SUCCESS;
}
