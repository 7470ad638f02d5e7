/* One way of running a long launch in pieces. The engine calls it with no lock held. It never
 * sleeps, and never sees a GPU's state. A refusal is text from reasons.h, or NULL for none.
 *
 * Another thread may take a job over, so a job keeps nothing in the thread that opened it. */
#pragma once

#include "shim/cut/kernels.h"
#include "shim/launch/launch.h"
#include "shim/policy/pieces.h"
#include "shim/process/process.h"

struct request {
    const struct launch *launch;
    struct kernel *kernel; /* pinned until the job is closed */
    struct stream_key key;
    int multiprocessors;
    bool steps_aside; /* for another program, which any long piece would delay */
    bool is_hurried;  /* other GPUs are waiting for this thread, so all pieces are queued at once */

    /* To be asked before loading code, which waits for every running kernel. It may sleep, and
     * if it says no, a signal handler may have ended the kernel. */
    bool (*may_load)(const struct request *request);
};

/* A piece is at least this many times as long as its overhead. */
#define CUTTER_OVERHEAD_PARTS 12

/* From this length on, work is cut. */
static inline double cutter_long_ns(void)
{
    return process_settings->slice_all ? 0 : PIECES_WORTH_CUTTING_NS;
}

/* The fewest of a launch's units that make a piece. With --slice-all even one wave is halved. */
static inline uint64_t cutter_least_piece(uint64_t units, uint64_t wave)
{
    uint64_t half = (units + 1) / 2;
    return process_settings->slice_all && half < wave ? half : wave;
}

/* What there is to cut, in units of the cutter's choice. */
struct shape {
    uint64_t units;
    uint64_t wave; /* the units that the GPU runs at once */
    uint64_t threads_per_unit;
    int64_t overhead_ns; /* what each piece costs the GPU however few units it has */
    bool overlaps;       /* pieces may run side by side, on different streams */
    bool may_wait;       /* reading the code has not ruled out that a piece waits for a later one */
    bool suspends;       /* a piece of one wave ends with its budget, and leaves units unfinished */
};

struct piece {
    uint64_t units;
    int64_t budget_ns; /* 0 to run all its units to their end */
};

/* For a job that suspends, this is as of the latest piece that has ended. */
struct progress {
    uint64_t left; /* 0 once nothing more has to be queued */
    bool is_suspended;
};

struct cutter {
    enum cutter_kind kind;
    bool needs_watching; /* it learns how far to go from pieces that have ended */

    /* Looks only at the form of the launch, so it is cheap. */
    const char *(*check)(const struct launch *launch);

    /* Whether the launch may be far longer than the kernel's earlier ones. It looks only at
     * the arguments, and may be asked under the lock of kernels.h. May be NULL. */
    bool (*may_have_grown)(const struct launch *launch, struct kernel *kernel);

    /* Leaves `job` NULL if it refuses, is not ready yet, or leaves the launch to a later cutter. */
    const char *(*open)(const struct request *request, void **job, struct shape *shape);

    /* Queues what must come before every piece, and is harmless if none follows. May be NULL. */
    CUresult (*begin)(void *job, CUstream stream);

    /* What the piece is forecast as. It reads only what `open` wrote. */
    struct work (*plan)(const void *job, const struct piece *piece);

    /* On failure, nothing has advanced. */
    CUresult (*submit)(void *job, const struct piece *piece, CUstream stream);

    struct progress (*progress)(const void *job);

    /* Queues what must follow the last piece, before other threads may use or destroy the stream.
     * It is called once, unless no piece was launched or the kernel has ended. May be NULL. */
    void (*end)(void *job, CUstream stream);

    /* The stream comes after every piece. If `has_ended`, so has the kernel and maybe its context.
     */
    void (*close)(void *job, CUstream stream, bool has_ended);

    /* Takes the place of launch_run() for a piece, and so may sleep. May be NULL. It may give
     * engine_cut() a launch with the piece's `submit` and `subject`. If that is cut, the job is
     * told so by a piece of no units, and until then no other thread can take it over. */
    CUresult (*run)(void *job, struct launch *piece);
};
