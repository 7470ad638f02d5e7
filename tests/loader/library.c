/* A library that makes lookups on request. It is built several times, under different names, so
 * that which `library_marker` a lookup finds shows the scope in which it searched. */
#include <dlfcn.h>

void library_marker(void);
void *library_dlsym(void *handle, const char *name);

void library_marker(void)
{
}

void *library_dlsym(void *handle, const char *name)
{
    /* Volatile rules out a tail call, which would make our caller the one that asks. */
    void *volatile found = dlsym(handle, name);
    return found;
}
