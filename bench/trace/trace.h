/* Records when each of this process's kernels ran, through CUPTI's activity trace.
 *
 * A load opens this library late, since CUPTI slows small kernels and cannot be cleanly detached.
 * One thread calls it, while the GPU is idle. Both calls return null, or what went wrong. */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

/* `cupti_path` is used only when the process has not loaded CUPTI already. */
const char *trace_start(const char *cupti_path);

/* Moves what has been recorded to a file: a start and an end for each kernel, as native 64-bit
 * nanoseconds of CLOCK_REALTIME, in no particular order. */
const char *trace_save(const char *path);

#endif
