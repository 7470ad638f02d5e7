/* A plugin whose constructor starts CUDA, and so does that with the loader's lock held, just after
 * another thread has begun to. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int (*init)(unsigned);
static pthread_t other;

static void *start_cuda(void *unused)
{
    printf("cuInit gives %d\n", init(0));
    return unused;
}

static void join(void)
{
    pthread_join(other, NULL);
}

__attribute__((constructor)) static void load(void)
{
    init = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit");
    pthread_create(&other, NULL, start_cuda, NULL);
    usleep(200 * 1000);
    start_cuda(NULL);
    if (atexit(join) != 0)
        abort();
}
