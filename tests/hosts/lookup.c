/* Makes the lookups that its arguments describe and prints each answer in a form that does not
 * depend on load addresses, so that runs with and without the shim can be compared.
 *
 *   open LIBRARY       load it RTLD_LOCAL, as the library for the steps that follow
 *   inside             make the dlsym calls that follow from within that library
 *   sym NAME           dlsym in that library's handle
 *   default NAME       dlsym in RTLD_DEFAULT
 *   next NAME          dlsym in RTLD_NEXT
 *   init               call that library's cuInit
 *   proc NAME VERSION  ask both forms of its cuGetProcAddress, with each stream flag
 *   stale              fail a lookup and leave its error unread */
#include "shim/driver/cuda_types.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library;
static void *(*library_dlsym)(void *, const char *);

static void print_address(const void *address)
{
    Dl_info info;
    if (address && dladdr(address, &info))
        printf("%s:%s", basename(info.dli_fname), info.dli_sname ?: "?");
    else
        printf("%p", address);
}

static void print_errors(int error_number)
{
    printf(" errno=%d dlerror=%s\n", error_number, dlerror() ?: "none");
}

static void *require(const char *name)
{
    void *found = dlsym(library, name);
    if (!found)
        errx(1, "%s", dlerror());
    return found;
}

static void look_up(void *handle, const char *name)
{
    errno = EDOM;
    void *found = library_dlsym ? library_dlsym(handle, name) : dlsym(handle, name);
    int error_number = errno;
    printf("%s is ", name);
    print_address(found);
    print_errors(error_number);
}

static void initialise(void)
{
    CUresult (*init)(unsigned) = require("cuInit");
    errno = EDOM;
    CUresult result = init(0);
    int error_number = errno;
    printf("cuInit gives %d", result);
    print_errors(error_number);
}

static void ask_driver(const char *name, const char *version_text)
{
    CUresult (*get_proc)(const char *, void **, int, cuuint64_t) = require("cuGetProcAddress");
    CUresult (*get_proc_v2)(const char *, void **, int, cuuint64_t,
                            CUdriverProcAddressQueryResult *) = require("cuGetProcAddress_v2");
    int version = (int)strtol(version_text, NULL, 10);

    for (int flags = 0; flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM; flags++) {
        void *found = NULL, *found_v2 = NULL;
        CUdriverProcAddressQueryResult status = -1;
        errno = EDOM;
        CUresult result = get_proc(name, &found, version, flags);
        CUresult result_v2 = get_proc_v2(name, &found_v2, version, flags, &status);
        int error_number = errno;

        printf("%s at %d, flags %d: result=%d ", name, version, flags, result);
        print_address(found);
        printf(" result_v2=%d status=%d ", result_v2, status);
        print_address(found_v2);
        print_errors(error_number);
    }
}

static void open_library(const char *path)
{
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        errx(1, "%s", dlerror());
}

static const char *take(char ***args)
{
    if (!**args)
        errx(2, "an argument is missing");
    return *(*args)++;
}

static void take_step(char ***args)
{
    const char *step = take(args);
    if (strcmp(step, "open") == 0) {
        open_library(take(args));
    } else if (strcmp(step, "inside") == 0) {
        library_dlsym = require("library_dlsym");
    } else if (strcmp(step, "sym") == 0) {
        look_up(library, take(args));
    } else if (strcmp(step, "default") == 0) {
        look_up(RTLD_DEFAULT, take(args));
    } else if (strcmp(step, "next") == 0) {
        look_up(RTLD_NEXT, take(args));
    } else if (strcmp(step, "init") == 0) {
        initialise();
    } else if (strcmp(step, "proc") == 0) {
        const char *name = take(args);
        ask_driver(name, take(args));
    } else if (strcmp(step, "stale") == 0) {
        printf("stale is %p\n", dlsym(RTLD_DEFAULT, "stale_symbol"));
    } else {
        errx(2, "unknown step %s", step);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    dlerror(); /* A sanitizer's start-up may have left one. */
    for (char **args = argv + 1; *args;)
        take_step(&args);
    return 0;
}
