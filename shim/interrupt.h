/* Lets Ctrl-C get through to a program that we hold asleep. Any thread may call.
 *
 * A handler like Python's only sets a flag, which the program sees once our hook returns. So after
 * SIGINT or SIGTERM no launch waits for a short while. The debt is kept. */
#ifndef SHIM_INTERRUPT_H
#define SHIM_INTERRUPT_H

#include <stdbool.h>
#include <stdint.h>

bool interrupt_grace_lasts(int64_t now);

/* Starts that while, as such a signal does. */
void interrupt_hurry(void);

/* os_sleep() for a hook, taking note of such a signal. A handler may call CUDA meanwhile, or never
 * return, so the caller must hold no lock. */
void interrupt_sleep(int64_t ns);

/* What keeps a thread in a hook. A cut launch holds it across the admissions of its pieces. */
enum hold { HOLD_FOR_ADMISSION = 1, HOLD_FOR_PIECES = 2 };

/* A sleep notices only a signal that reaches its own thread while it lasts. The signal may come
 * between two sleeps, or go to a main thread that waits for this one, as PyTorch's does during a
 * backward pass. So once a hold lasts `ns` and that is long, the program's handlers are reached
 * through one of ours that takes note, until the hold ends. A hold that a handler has jumped out of
 * ends with the thread's next one. */
void interrupt_hold_lasts(enum hold hold, int64_t ns);
void interrupt_end_hold(enum hold hold);

#endif
