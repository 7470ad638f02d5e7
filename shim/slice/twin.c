#include "shim/slice/twin.h"

#include <stdio.h>
#include <stdlib.h>

#include "shim/driver/driver.h"
#include "shim/interrupt.h"
#include "shim/os.h"
#include "shim/slice/catalog.h"
#include "shim/stopwatch.h"

#define BUCKETS 509
#define MOST_TWINS 16384

/* An unload may wait for kernels, which may be waiting for the thread that ends a context. */
#define UNLOAD_PATIENCE_NS (5 * SECOND)
#define UNLOAD_POLL_NS (100 * US)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct twin *buckets[BUCKETS];
static int twin_count;

/* Raised before twins leave the table, so a context that misses its twins there sees this. */
static atomic_int unloaders;

static THREAD_LOCAL struct twin *held;

static bool succeeds(struct twin *twin, const char *call, CUresult result)
{
    if (result != CUDA_SUCCESS) {
        twin->refusal.kind = REFUSAL_TWIN_FAILED;
        (void)snprintf(twin->refusal.detail, sizeof(twin->refusal.detail), "%s gave CUDA error %d",
                       call, (int)result);
    }
    return result == CUDA_SUCCESS;
}

#define SUCCEEDS(twin, call, ...) succeeds(twin, #call, driver.call(__VA_ARGS__))

/* Asking a CUkernel for its function loads the code, so that comes after the cheaper refusal. */
static bool trace_to_image(struct twin *twin)
{
    CUlibrary library;
    CUmodule module = NULL;
    if (driver.lacks[FOR_SLICE]) {
        twin->refusal.kind = REFUSAL_OLD_DRIVER;
        return false;
    }
    CUkernel kernel = (CUkernel)twin->launched;
    bool is_kernel = driver.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS;
    if (!is_kernel && !SUCCEEDS(twin, cuFuncGetModule, &module, twin->launched))
        return false;
    twin->owner = is_kernel ? library : catalog_owner(module);
    twin->original = twin->launched;
    /* A twin would run where the driver refuses the original, and would outlive it. */
    if (!is_kernel && catalog_is_foreign(module, twin->context)) {
        twin->refusal.kind = REFUSAL_LAUNCH_OPTION;
        return false;
    }
    return catalog_has_ptx(twin->owner, &twin->refusal) &&
           (!is_kernel || SUCCEEDS(twin, cuKernelGetFunction, &twin->original, kernel));
}

static struct twin **bucket_of(CUfunction launched)
{
    return &buckets[(uintptr_t)launched % BUCKETS];
}

/* In any context, if that is NULL. Needs the lock. */
static struct twin *look_up(CUfunction launched, CUcontext context)
{
    struct twin *twin = *bucket_of(launched);
    while (twin && (twin->launched != launched || (context && twin->context != context)))
        twin = twin->next;
    return twin;
}

/* Needs the lock. */
static struct twin *hold(struct twin *twin)
{
    if (twin)
        twin->users++;
    return held = twin;
}

static void free_twin(struct twin *twin)
{
    rewrite_free(&twin->rewritten);
    free(twin->constants);
    free(twin);
}

void twin_let_go(void)
{
    if (held && held->ended)
        free_twin(held);
    else if (held)
        held->users--;
    held = NULL;
}

struct twin *twin_find(CUfunction launched, CUcontext context)
{
    twin_let_go();
    pthread_mutex_lock(&lock);
    struct twin *twin = hold(look_up(launched, context));
    bool has_room = twin_count < MOST_TWINS;
    pthread_mutex_unlock(&lock);
    struct twin *made = twin || !has_room ? NULL : calloc(1, sizeof(*made));
    if (!made)
        return twin;

    made->launched = launched;
    made->context = context;
    made->state = trace_to_image(made) ? TWIN_FOUND : TWIN_REFUSED;
    pthread_mutex_lock(&lock);
    twin = look_up(launched, context);
    if (!twin) {
        made->next = *bucket_of(launched);
        twin = *bucket_of(launched) = made;
        twin_count++;
    }
    hold(twin);
    pthread_mutex_unlock(&lock);
    if (twin != made)
        free(made);
    return twin;
}

static bool locate(void *module, const char *name, uint64_t *address, size_t *size)
{
    CUdeviceptr pointer = 0;
    bool found = driver.cuModuleGetGlobal_v2(&pointer, size, module, name) == CUDA_SUCCESS;
    *address = pointer;
    return found;
}

/* A fat binary may hold different source for each architecture, so the twin comes from the PTX that
 * the running code came from. */
static bool rewrite(struct twin *twin, const char *name)
{
    CUmodule module;
    int architecture;
    if (!SUCCEEDS(twin, cuFuncGetModule, &module, twin->original) ||
        !SUCCEEDS(twin, cuFuncGetAttribute, &architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION,
                  twin->original))
        return false;
    char *ptx = catalog_ptx(twin->owner, architecture, &twin->refusal);
    bool rewritten =
        ptx && rewrite_kernel(ptx, name, locate, module, &twin->rewritten, &twin->refusal);
    free(ptx);
    return rewritten;
}

static bool find_constants(struct twin *twin)
{
    const struct rewritten *rewritten = &twin->rewritten;
    twin->constants = calloc(rewritten->constant_count + 1, sizeof(*twin->constants));
    twin->refusal.kind = twin->constants ? REFUSAL_NONE : REFUSAL_NO_MEMORY;
    for (size_t i = 0; i < rewritten->constant_count && !twin->refusal.kind; i++) {
        const struct rewritten_constant *constant = &rewritten->constants[i];
        size_t size;
        if (SUCCEEDS(twin, cuModuleGetGlobal_v2, &twin->constants[i], &size, twin->module,
                     constant->name) &&
            size != constant->size) {
            twin->refusal.kind = REFUSAL_VARIABLE;
            (void)snprintf(twin->refusal.detail, sizeof(twin->refusal.detail), "%s",
                           constant->name);
        }
    }
    return !twin->refusal.kind;
}

static bool compile(struct twin *twin)
{
    const char *name;
    return SUCCEEDS(twin, cuFuncGetName, &name, twin->original) && rewrite(twin, name) &&
           SUCCEEDS(twin, cuModuleLoadData, &twin->module, twin->rewritten.ptx) &&
           SUCCEEDS(twin, cuModuleGetFunction, &twin->function, twin->module, name) &&
           find_constants(twin);
}

/* In relaxed mode, nothing that we call can be held against another thread's capture. */
bool twin_build(struct twin *twin)
{
    enum twin_state found = TWIN_FOUND;
    if (atomic_compare_exchange_strong(&twin->state, &found, TWIN_BUILDING)) {
        OS_NO_CANCEL;
        struct relaxation relaxation = driver_relax_capture();
        bool compiled = compile(twin);
        driver_restore_capture(relaxation);
        twin->state = compiled ? TWIN_READY : TWIN_REFUSED;
    }
    return twin->state == TWIN_READY;
}

struct refusal twin_refusal(CUfunction launched)
{
    struct refusal refusal = {0};
    pthread_mutex_lock(&lock);
    const struct twin *twin = look_up(launched, NULL);
    if (twin && twin->state == TWIN_REFUSED)
        refusal = twin->refusal;
    pthread_mutex_unlock(&lock);
    return refusal;
}

/* Takes out the twins of one owner or else of one context, as a list. */
static struct twin *take_out(const void *owner, CUcontext context)
{
    struct twin *taken = NULL;
    pthread_mutex_lock(&lock);
    for (int bucket = 0; bucket < BUCKETS && twin_count; bucket++) {
        for (struct twin **link = &buckets[bucket], *twin; (twin = *link);) {
            if (owner ? twin->owner != owner : twin->context != context) {
                link = &twin->next;
                continue;
            }
            *link = twin->next;
            twin->next = taken;
            taken = twin;
            twin_count--;
        }
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

/* A user that has jumped out of its launch never lets go, and its twin is then leaked. */
static bool outlasts_users(const struct twin *twin, struct stopwatch *waited)
{
    int own = twin == held; /* in a signal handler, or after a jump out of one */
    while (twin->users > own && stopwatch_read(waited) < UNLOAD_PATIENCE_NS) {
        interrupt_hurry();
        os_sleep(UNLOAD_POLL_NS);
    }
    return twin->users == own;
}

static void free_all(struct twin *twin, bool unloads)
{
    struct stopwatch waited = {0};
    for (struct twin *next; twin; twin = next) {
        next = twin->next;
        if (!outlasts_users(twin, &waited))
            continue;
        if (unloads && twin->module)
            driver_unload_module(twin->context, twin->module);
        if (twin == held)
            twin->ended = true;
        else
            free_twin(twin);
    }
}

void twin_forget_owner(void *owner)
{
    unloaders++;
    free_all(take_out(owner, NULL), true);
    unloaders--;
}

/* A program may unload a library in one thread while it ends a context in another. */
void twin_forget_context(CUcontext context, bool may_survive)
{
    free_all(take_out(NULL, context), may_survive);
    struct stopwatch waited = {0};
    while (unloaders && stopwatch_read(&waited) < UNLOAD_PATIENCE_NS)
        os_sleep(UNLOAD_POLL_NS);
}
