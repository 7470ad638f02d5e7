/* A libcuda.so.1 like WSL2's: each export finds its namesake in the inner driver with dlsym, and
 * forwards to that. So its cuGetProcAddress answers with the inner driver's addresses. */
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>
#include <stdint.h>

/* Driver calls take only integers and pointers, and none takes more than these. */
#define PARAMETERS                                                                                 \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
        uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l

static void *find_inner(const char *name)
{
    void *driver = dlopen(INNER_DRIVER, RTLD_NOW | RTLD_LOCAL);
    void *found = driver ? dlsym(driver, name) : NULL;
    if (!found)
        errx(1, "%s", dlerror());
    return found;
}

#define FORWARD(name)                                                                              \
    int name(PARAMETERS);                                                                          \
    int name(PARAMETERS)                                                                           \
    {                                                                                              \
        static int (*inner)(PARAMETERS);                                                           \
        if (!inner)                                                                                \
            inner = find_inner(#name);                                                             \
        return inner(a, b, c, d, e, f, g, h, i, j, k, l);                                          \
    }

#include "driver_exports.def"
