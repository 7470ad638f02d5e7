/* A driver from the future, whose cuLaunchKernel has a new form that the shim cannot know. */
#include "shim/driver/cuda_types.h"

CUresult cuLaunchKernel(void);
CUresult cuLaunchKernel_v9(void);
CUresult cuGetProcAddress(const char *name, void **found, int version, cuuint64_t flags);
CUresult cuGetProcAddress_v2(const char *name, void **found, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status);

CUresult cuLaunchKernel(void)
{
    return CUDA_ERROR_UNKNOWN;
}

CUresult cuLaunchKernel_v9(void)
{
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **found, int version, cuuint64_t flags)
{
    (void)name, (void)version, (void)flags;
    *found = cuLaunchKernel_v9;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *name, void **found, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    (void)name, (void)version, (void)flags;
    *found = cuLaunchKernel_v9;
    if (status)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    return CUDA_SUCCESS;
}
