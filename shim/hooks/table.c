#include "shim/hooks/table.h"

#include <dlfcn.h>

#include "shim/boundary.h"
#include "shim/collectives.h"
#include "shim/driver/loader.h"
#include "shim/hooks/lookup.h"
#include "shim/launch.h"
#include "shim/lifetime.h"
#include "shim/loading.h"
#include "shim/os.h"
#include "shim/sms.h"

enum {
#define HOOK(name, ...) INDEX_##name,
#include "shim/hooks/hooks.def"
#undef HOOK
};

/* A plugin's driver is not in the global scope, so it may have to be asked directly. */
static void *find_next(struct hook *hook)
{
    OS_KEEP_ERRNO;
    void *next = loader_symbol(RTLD_NEXT, hook->name);
    if (!next)
        next = loader_driver_symbol(hook->name);
    hook->next = next;
    return next;
}

/* A handler may jump out of a long wait, and a boundary that is met twice does no harm. */
#define IS_BOUNDARY(call) _Generic(call, struct boundary_call : true, default : false)

/* A launch may have been made already, in pieces, or may have to be made again. */
#define LAUNCH_ONLY(call, question, result)                                                        \
    _Generic(call, struct launch_call : question((void *)&(call), result), default : false)

// NOLINTBEGIN(bugprone-macro-parentheses): declarators

/* The second function is kept apart so that the first is a test and a jump, with no frame. */
#define ENTRY(entry, target, otherwise, parameters, arguments, kind, subject)                      \
    static __attribute__((noinline)) CUresult around_##entry parameters                            \
    {                                                                                              \
        CUresult(*real) parameters = target ? target : otherwise;                                  \
        if (!real)                                                                                 \
            return CUDA_ERROR_NOT_FOUND;                                                           \
        if (process_in_hook)                                                                       \
            return real arguments;                                                                 \
        struct kind##_call call;                                                                   \
        process_in_hook = true;                                                                    \
        kind##_begin(&call, SPREAD subject);                                                       \
        process_in_hook = !IS_BOUNDARY(call);                                                      \
        CUresult result;                                                                           \
        if (!LAUNCH_ONLY(call, launch_was_cut, &result))                                           \
            result = real arguments;                                                               \
        if (LAUNCH_ONLY(call, launch_again, result))                                               \
            result = real arguments;                                                               \
        process_in_hook = true;                                                                    \
        kind##_end(&call, result);                                                                 \
        process_in_hook = false;                                                                   \
        return result;                                                                             \
    }                                                                                              \
    CUresult entry parameters                                                                      \
    {                                                                                              \
        CUresult(*real) parameters = target;                                                       \
        return real && !kind##_wanted() ? real arguments : around_##entry arguments;               \
    }

/* The export is a non-default version, which linked calls bind to but dlsym() does not find: a
 * program that probes for CUDA must not find it on a machine with no driver. */
#define HOOK(name, parameters, ...)                                                                \
    static CUresult swapped_##name parameters;                                                     \
    ENTRY(swapped_##name, hooks[INDEX_##name].driver, NULL, parameters, __VA_ARGS__)               \
    __attribute__((visibility("default"))) CUresult linked_##name parameters;                      \
    __asm__(".symver linked_" #name ", " #name "@GPUTHROTTLE_HOOKS");                              \
    ENTRY(linked_##name, hooks[INDEX_##name].next, find_next(&hooks[INDEX_##name]), parameters,    \
          __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
#include "shim/hooks/hooks.def"
#undef HOOK

struct hook hooks[] = {
#define HOOK(symbol, ...) {.name = #symbol, .swapped = swapped_##symbol},
#include "shim/hooks/hooks.def"
#undef HOOK
};

const size_t hook_count = LENGTH(hooks);
