/* For each kernel that has been launched with a large grid, its twin, or why it has none.
 *
 * Any thread may call. The table has a lock of its own, which may be taken with a GPU's lock held.
 * A twin lasts until its kernel's code or context ends. Another thread may bring that about during
 * a cut launch, which would have returned long before. It then hurries that launch and waits. */
#ifndef SHIM_SLICE_TWIN_H
#define SHIM_SLICE_TWIN_H

#include <stdatomic.h>

#include "shim/driver/cuda_types.h"
#include "shim/slice/rewrite.h"

enum twin_state { TWIN_FOUND, TWIN_BUILDING, TWIN_READY, TWIN_REFUSED };

struct twin {
    struct twin *next;
    CUfunction launched; /* as the program names it: it may be a CUkernel */
    CUcontext context;
    void *owner; /* the module or library */
    CUfunction original;
    atomic_int users; /* raised under the table's lock; lowering it publishes the user's calls */
    bool ended;       /* by a signal handler of its only user, which frees it on letting go */

    /* Whoever takes the state from FOUND to BUILDING writes the rest, and then publishes it. */
    _Atomic enum twin_state state;
    struct refusal refusal;
    CUmodule module;
    CUfunction function;
    struct rewritten rewritten;
    CUdeviceptr *constants; /* the twin's own, in the order of `rewritten` */

    _Atomic double ns_per_block; /* in its last cut launch; 0 before that */
    atomic_bool awaits_host;     /* a piece of it did not end until its launch returned */
};

/* Cheap, and compiles nothing. `context` is the current one. NULL if the table is full.
 * The thread holds the twin until it lets go or finds another, as after a jump out of a handler. */
struct twin *twin_find(CUfunction launched, CUcontext context);
void twin_let_go(void);

/* Compiles the twin if nobody has. False if it is refused, or another thread is still at it. */
bool twin_build(struct twin *twin);

/* Why the kernel has no twin, in any context; REFUSAL_NONE if that is not so. */
struct refusal twin_refusal(CUfunction launched);

/* Before the module or library is unloaded. */
void twin_forget_owner(void *owner);

/* The context is ending and takes the twins' modules with it, unless it `may_survive`. */
void twin_forget_context(CUcontext context, bool may_survive);

#endif
