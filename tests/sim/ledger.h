/* The file in which tests/hosts/member.c accounts for itself on the real clock, where each process
 * has a simulated GPU of its own. It holds only counters, so a process may be killed or stopped at
 * any point. Members wait to start while the file has an exclusive flock. */
#ifndef TESTS_SIM_LEDGER_H
#define TESTS_SIM_LEDGER_H

#include <stdatomic.h>
#include <stdint.h>

enum { LEDGER_ACCOUNTS = 256, LEDGER_TICK_MS = 5 };

struct ledger_account {
    _Atomic int64_t work_ns; /* the lengths of the kernels that were seen to finish */
    atomic_int longest_stall_ticks;
};

struct ledger {
    atomic_int arrived;
    atomic_bool closing; /* tells members to exit */
    struct ledger_account accounts[LEDGER_ACCOUNTS];
};

#endif
