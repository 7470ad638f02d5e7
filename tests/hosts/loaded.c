/* The loader tests' workload, in a program that loads the driver at run time.
 * Arguments: LIBRARY SCOPE, then the workload's. SCOPE is `local`, to look in the library's handle,
 * or `global`, to load it RTLD_GLOBAL and look in RTLD_DEFAULT. */
#include "tests/loader/workload.h"

#include <dlfcn.h>
#include <err.h>
#include <string.h>

static void *scope;

static void *find_symbol(const char *name)
{
    return dlsym(scope, name);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "expected LIBRARY SCOPE");
    int mode = strcmp(argv[2], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
    void *driver = dlopen(argv[1], RTLD_NOW | mode);
    if (!driver)
        errx(1, "%s", dlerror());
    scope = mode == RTLD_GLOBAL ? RTLD_DEFAULT : driver;
    return workload_main(argc - 2, argv + 2, find_symbol);
}
