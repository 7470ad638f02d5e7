/* Sets of multiprocessors, from which green contexts are made. As on an H200, they split in groups
 * of eight. */
#include "tests/sim/driver.h"

struct CUdevResource_st {
    CUdevResourceType type;
    char internal[92];
    unsigned multiprocessors;
    char reserved[44];
};

static CUdevResource holding(unsigned multiprocessors)
{
    return (CUdevResource){.type = CU_DEV_RESOURCE_TYPE_SM, .multiprocessors = multiprocessors};
}

CUresult resource_of_device(CUdevResource *resource, CUdevice device, CUdevResourceType type)
{
    TRY(device_check(device));
    if (type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_VALUE;
    *resource = holding(SIM_MULTIPROCESSORS);
    return CUDA_SUCCESS;
}

CUresult resource_split(CUdevResource *parts, unsigned *count, const CUdevResource *whole,
                        CUdevResource *rest, unsigned least)
{
    const unsigned group = SIM_MULTIPROCESSOR_GROUP, total = whole->multiprocessors;
    unsigned size = least ? (least + group - 1) / group * group : group;
    if (whole->type != CU_DEV_RESOURCE_TYPE_SM || size > total)
        return CUDA_ERROR_INVALID_VALUE;
    if (!parts || *count > total / size)
        *count = total / size;
    for (unsigned i = 0; parts && i < *count; i++)
        parts[i] = holding(size);
    if (rest)
        *rest = holding(total - *count * size);
    return CUDA_SUCCESS;
}

CUresult resource_describe(CUdevResourceDesc *description, const CUdevResource *parts,
                           unsigned count)
{
    static struct CUdevResourceDesc_st descriptions[SIM_MULTIPROCESSORS + 1];
    unsigned total = 0;
    for (unsigned i = 0; i < count; i++)
        total += parts[i].type == CU_DEV_RESOURCE_TYPE_SM ? parts[i].multiprocessors : 0;
    if (!total || total > SIM_MULTIPROCESSORS)
        return CUDA_ERROR_INVALID_VALUE;
    *description = &descriptions[total];
    (*description)->multiprocessors = (int)total;
    return CUDA_SUCCESS;
}
