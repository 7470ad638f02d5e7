/* Remembers the image behind each module and library that the program has loaded, if it holds PTX.
 * Any thread may call. It has a lock of its own, and takes no other. */
#ifndef SHIM_SLICE_CATALOG_H
#define SHIM_SLICE_CATALOG_H

#include <stdbool.h>

#include "shim/driver/cuda_types.h"
#include "shim/slice/refusal.h"

/* `handle` is a CUlibrary, with a NULL context, or a CUmodule. */
void catalog_note_image(void *handle, CUcontext context, const void *loaded);
void catalog_note_file(void *handle, CUcontext context, const char *path);

/* The module is the library's code in one context. */
void catalog_note_alias(CUmodule module, CUcontext context, CUlibrary library);

/* The handle that the image was loaded under. */
void *catalog_owner(void *handle);

/* Whether the module is known to belong to some other context. */
bool catalog_is_foreign(CUmodule module, CUcontext context);

/* Whether the owner has an image with PTX; if not, why. */
bool catalog_has_ptx(void *owner, struct refusal *refusal);

/* As image_ptx(). */
char *catalog_ptx(void *owner, int architecture, struct refusal *refusal);

void catalog_forget(void *handle);
void catalog_forget_context(CUcontext context);

#endif
