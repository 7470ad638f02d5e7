/* Lets Ctrl-C get through to a program that we hold asleep. Any thread may call.
 *
 * A handler like Python's only sets a flag, which the program sees once our hook returns. So after
 * SIGINT or SIGTERM no launch waits for a short while. The debt is kept. */
#ifndef SHIM_INTERRUPT_H
#define SHIM_INTERRUPT_H

#include <stdbool.h>
#include <stdint.h>

void interrupt_note(int64_t now);
bool interrupt_grace_lasts(int64_t now);

/* os_sleep(), taking note of such a signal. */
void interrupt_sleep(int64_t ns);

/* A sleeping thread notices only the signals that are delivered to it, and the kernel prefers the
 * main thread, which may be waiting for this one: PyTorch's does during a backward pass. Between
 * these calls, which bracket a long wait in another thread, the program's handlers are reached
 * through one of ours that takes note. */
void interrupt_begin_relay(void);
void interrupt_end_relay(void);

#endif
