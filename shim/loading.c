#include "shim/loading.h"

#include "shim/driver/driver.h"
#include "shim/slice/catalog.h"

static void note_function(CUfunction function, CUcontext context, CUkernel kernel)
{
    CUmodule module;
    CUlibrary library;
    if (!driver.lacks[FOR_SLICE] && driver.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS &&
        driver.cuFuncGetModule(&module, function) == CUDA_SUCCESS)
        catalog_note_alias(module, context, library);
}

void loading_end(const struct loading_call *call, CUresult result)
{
    OS_KEEP_ERRNO;
    process_start();
    if (result != CUDA_SUCCESS || !loading_wanted())
        return;
    process_has_catalog = true;
    void *handle = *call->handle;
    CUcontext context = NULL;
    if (call->kind != LOADING_LIBRARY && call->kind != LOADING_LIBRARY_FILE)
        driver.cuCtxGetCurrent(&context);
    switch (call->kind) {
    case LOADING_MODULE:
    case LOADING_LIBRARY:
        catalog_note_image(handle, context, call->source);
        break;
    case LOADING_MODULE_FILE:
    case LOADING_LIBRARY_FILE:
        catalog_note_file(handle, context, call->source);
        break;
    case LOADING_LIBRARYS_MODULE:
        catalog_note_alias(handle, context, (CUlibrary)call->source);
        break;
    case LOADING_KERNELS_FUNCTION:
        note_function(handle, context, (CUkernel)call->source);
        break;
    }
}
