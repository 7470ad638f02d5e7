/* A SIGINT that no sleep of the launching thread can notice, as when it comes between two sleeps.
 * Like Python's, the handler only takes note. It needs the real clock. */
#ifndef TESTS_SIM_BYSTANDER_H
#define TESTS_SIM_BYSTANDER_H

#include "tests/sim/host.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static _Atomic int64_t bystander_raised_ns;
static atomic_bool bystander_handled;

static inline void bystander_note(int signal)
{
    (void)signal;
    bystander_handled = true;
}

static inline void *bystander_raise(void *unused)
{
    usleep(700 * 1000);
    bystander_raised_ns = sim_now_ns();
    REQUIRE(raise(SIGINT) == 0);
    return unused;
}

static inline pthread_t bystander_start(void)
{
    pthread_t thread;
    REQUIRE(sigaction(SIGINT, &(struct sigaction){.sa_handler = bystander_note}, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, bystander_raise, NULL) == 0);
    return thread;
}

/* For when the launch has returned, which it may do just before the handler runs. */
static inline void bystander_report(pthread_t thread)
{
    struct sigaction found;
    int64_t returned_ns = sim_now_ns();
    REQUIRE(pthread_join(thread, NULL) == 0 && sigaction(SIGINT, NULL, &found) == 0);
    REQUIRE(bystander_handled && bystander_raised_ns <= returned_ns);
    double held_ms = (double)(returned_ns - bystander_raised_ns) / 1e6;
    printf("held_on_ms=%.1f own_handler=%d\n", held_ms, found.sa_handler == bystander_note);
}

#endif
