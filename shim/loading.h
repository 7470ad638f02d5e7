/* What follows the calls that load code, so that --slice can find a kernel's PTX. Any thread may
 * call. */
#ifndef SHIM_LOADING_H
#define SHIM_LOADING_H

#include "shim/driver/cuda_types.h"
#include "shim/process.h"

enum loading_kind {
    LOADING_MODULE, /* from an image */
    LOADING_MODULE_FILE,
    LOADING_LIBRARY,
    LOADING_LIBRARY_FILE,
    LOADING_LIBRARYS_MODULE, /* the source is the library */
    LOADING_KERNELS_FUNCTION,
};

struct loading_call {
    enum loading_kind kind;
    void *const *handle; /* where the driver puts its answer */
    const void *source;
};

static inline bool loading_wanted(void)
{
    return process_mode == PROCESS_UNSTARTED || (process_is_on() && process_settings.slice);
}

static inline void loading_begin(struct loading_call *call, enum loading_kind kind, void *handle,
                                 const void *source)
{
    *call = (struct loading_call){kind, handle, source};
}

void loading_end(const struct loading_call *call, CUresult result);

#endif
