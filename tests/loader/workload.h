/* A few launches through each launch call, with the entry points found by a route of the test's
 * choosing. Hosts differ only in how they find the driver's exports.
 *
 * Arguments: ROUTE STREAM
 *   ROUTE   export       use the exports themselves
 *           proc         ask cuGetProcAddress
 *           proc_v2      ask cuGetProcAddress_v2
 *           proc_self, proc_v2_self
 *                        ask that for cuGetProcAddress, and the answer for the rest, like libcudart
 *   STREAM  legacy or per-thread: which form of each call to use
 * Prints launches=N. Says on stderr when it is about to call cuInit and when that has returned. */
#ifndef TESTS_LOADER_WORKLOAD_H
#define TESTS_LOADER_WORKLOAD_H

#define WORKLOAD_BEFORE_INIT "host: before cuInit\n"
#define WORKLOAD_AFTER_INIT "host: after cuInit\n"

int workload_main(int argc, char **argv, void *(*find_export)(const char *name));

#endif
