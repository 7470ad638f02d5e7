/* Another tool's dlsym, built the way overlays and profilers build theirs. It answers for one name
 * of its own and hands every other lookup down the chain. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif

void interposer_answer(void);

void interposer_answer(void)
{
}

/* Sanitizers call dlsym before their own strcmp works. */
static bool same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

void *dlsym(void *restrict handle, const char *restrict name)
{
    static void *(*next_dlsym)(void *, const char *);
    if (!next_dlsym) {
        void *(*glibc_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        next_dlsym = glibc_dlsym(RTLD_NEXT, "dlsym");
    }
    return same(name, "interposed") ? (void *)interposer_answer : next_dlsym(handle, name);
}
