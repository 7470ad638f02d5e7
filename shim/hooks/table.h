/* The hooked calls as data, generated from hooks.def. Any thread may use it.
 *
 * A hook has two entries. Directly linked code binds to our export, which calls the next
 * definition in the search order. A lookup that found the driver's own pointer gets `swapped`,
 * which calls that pointer. So other interposers stay where they were in the chain. */
#ifndef SHIM_HOOKS_TABLE_H
#define SHIM_HOOKS_TABLE_H

#include <stddef.h>

struct hook {
    const char *name;
    void *swapped;
    void *_Atomic driver; /* stored before `swapped` is handed out */
    void *_Atomic next;   /* found at the first call */
};

extern struct hook hooks[];
extern const size_t hook_count;

#endif
