/* A plugin whose constructor calls cuInit(0) or EAGER_CALL(0), with the loader's lock held, just
 * after another thread has begun to. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int (*function)(int);
static pthread_t other;

static void *call(void *unused)
{
    printf("it gives %d\n", function(0));
    return unused;
}

static void join(void)
{
    pthread_join(other, NULL);
}

__attribute__((constructor)) static void load(void)
{
    const char *name = getenv("EAGER_CALL") ?: "cuInit";
    function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name) ?: dlsym(RTLD_DEFAULT, name);
    pthread_create(&other, NULL, call, NULL);
    usleep(200 * 1000);
    call(NULL);
    if (atexit(join) != 0)
        abort();
}
