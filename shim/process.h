/* The state of the library in this process. Any thread may call.
 *
 * Nothing happens until the program first uses CUDA, so a program that never does is untouched.
 * Nothing is ever freed, since threads may still be launching while the process exits. */
#ifndef SHIM_PROCESS_H
#define SHIM_PROCESS_H

#include <stdatomic.h>

#include "shim/os.h"
#include "shim/settings.h"

/* Above PROCESS_WATCHING, the mode counts the GPUs that need metering. */
enum {
    PROCESS_UNSTARTED = -2,
    PROCESS_OFF = -1,     /* there is no usable driver */
    PROCESS_WATCHING = 0, /* launches pass through, but for a look at the board now and then */
};

/* Leaves PROCESS_UNSTARTED after the settings and the driver's entry points, which it publishes. */
extern atomic_int process_mode;

/* Once launches have been metered, the calls that end segments stay hooked for good. */
extern atomic_bool process_has_metered;

/* Set before --slice first notes any code, and so before it takes the catalog's lock. */
extern atomic_bool process_has_catalog;

/* Drivers and interposers call one hooked function from another, and the launch is then to be
 * metered once. It is cleared while we sleep, as a signal handler may never return to us. */
extern THREAD_LOCAL bool process_in_hook;

extern atomic_bool process_wants_figures;
extern struct settings process_settings;

/* Each acts once. The second does the first too, and needs the driver to be loaded. */
void process_read_settings(void);
void process_start(void);

/* One more, or one fewer, GPU needs metering. */
void process_engage(bool needed);

/* Never 0, and never reused. */
uint64_t process_thread_id(void);

static inline bool process_is_on(void)
{
    return process_mode >= PROCESS_WATCHING;
}

static inline bool process_is_metering(void)
{
    return process_mode > PROCESS_WATCHING;
}

#endif
