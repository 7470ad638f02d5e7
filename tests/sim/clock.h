/* How the simulated driver passes time, on the real clock or the virtual one. Any thread may call.
 */
#ifndef TESTS_SIM_CLOCK_H
#define TESTS_SIM_CLOCK_H

#include <stdint.h>

/* For short calls, which a caller may make while it holds a lock: no other thread gets a turn. */
void clock_spend(int64_t ns);
void clock_wait_until(int64_t deadline_ns);

#endif
