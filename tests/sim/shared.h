/* The memory through which processes share one virtual clock and one set of GPUs. It needs no
 * lock, since only the thread that has the clock's turn runs. tests/hosts/together.c sets it up.
 *
 * A seat is a place in the clock's order of turns. A process borrows the seat of the thread that
 * started it, which must wait for it meanwhile, and is that seat's client of the GPUs.
 *
 * Virtual time may get here before the sanitizers are ready, so this calls nothing of theirs. */
#ifndef TESTS_SIM_SHARED_H
#define TESTS_SIM_SHARED_H

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHARED_DESCRIPTOR "SIM_SHARED_FD"
#define SHARED_SEAT "SIM_SEAT"

/* The file is sparse. */
#define SHARED_PART_BYTES (1L << 28)
enum shared_part { SHARED_CLOCK, SHARED_ENGINE, SHARED_TRUTH, SHARED_PARTS };

/* 0 if the variable is unset. */
static inline int shared_number(const char *variable)
{
    int number = 0;
    for (const char *digit = getenv(variable); digit && *digit >= '0' && *digit <= '9'; digit++)
        number = number * 10 + (*digit - '0');
    return number;
}

/* Zeroed at first. A process that is on its own gets private memory. */
static inline void *shared_map(enum shared_part part, size_t size)
{
    long descriptor = shared_number(SHARED_DESCRIPTOR);
    long flags = descriptor ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    long address = syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE), flags, descriptor,
                           part * SHARED_PART_BYTES);
    if (address == -1 || size > SHARED_PART_BYTES)
        abort();
    return (void *)address; // NOLINT(performance-no-int-to-ptr): what mmap returned
}

#endif
