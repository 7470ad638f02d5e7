/* The loader tests' workload, in a program that is linked against the driver. */
#include "tests/loader/workload.h"
#include "tests/sim/driver_api.h"

#include <string.h>

#define CALL(name, suffix, ...) {#name #suffix, name##suffix},
#define STREAM_CALL(name, suffix, per_thread_suffix, ...)                                          \
    CALL(name, suffix) CALL(name, suffix##per_thread_suffix)

static const struct {
    const char *name;
    void *address;
} imports[] = {
#include "tests/sim/calls.def"
};

static void *find_import(const char *name)
{
    for (size_t i = 0; i < sizeof imports / sizeof *imports; i++)
        if (strcmp(name, imports[i].name) == 0)
            return imports[i].address;
    return NULL;
}

int main(int argc, char **argv)
{
    return workload_main(argc, argv, find_import);
}
