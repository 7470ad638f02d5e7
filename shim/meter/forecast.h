/* How long each kind of launch runs, in a table of fixed size. Pure; the caller locks.
 *
 * A kind is a function with its launch shape, or a graph. Each function also has an entry of its
 * own, which gives a first guess for its new shapes. */
#pragma once

#include <stdbool.h>

#include "shim/base/units.h"

#define FORECAST_SETS 2048
#define FORECAST_WAYS 4

/* What is launched. */
struct work {
    void *code; /* a CUfunction, CUkernel or CUgraphExec */
    bool is_graph;
    bool is_piece;           /* of a cut launch; it is always timed alone */
    bool is_of_lengthy;      /* and that launch is long enough for gates (gpu/pacer.h) */
    bool ends_by_clock;      /* it runs for `expected_ns`, or is one of a launch's last, which are
                                shorter */
    bool is_whole_for_now;   /* later launches will be cut, so it calls for no warning */
    const char *why_whole;   /* why it was not cut, in text that is never freed; or NULL */
    uint64_t shape;          /* a hash of the grid, block and shared memory */
    uint64_t threads;        /* 0 if not known */
    int64_t expected_ns;     /* a better first guess than ours, or 0 */
    int64_t sized_for_ns;    /* the length that a piece aims at, if it could still shrink; or 0 */
    int64_t hurried_from_ns; /* since when its thread must not be kept waiting, or 0 */
};

struct forecast {
    uint64_t key;
    int64_t mean_ns;
    int64_t peak_ns;       /* the longest run that is still to be feared */
    int64_t peak_until_ns; /* when the peak starts to fade */
    float threads;         /* in a function's entry: the size of launch that mean_ns is for */
    uint8_t samples;       /* stops at FORECAST_TRUSTED */
    uint8_t doubts;        /* the table's count when this was last timed */
    bool awaits : 1;       /* it has been seen to wait for what the host does next */
    bool holds_host : 1;   /* for so long that it can hardly have been chance */
    bool guessed : 1;      /* not yet timed, but its function has been */
    uint8_t stretches : 2; /* long runs in a row that were put down to another program */
    bool piece : 1;
    bool exempt : 1; /* neither timed nor paced */
    uint8_t lags;    /* readings that were not learnt from, as the host had lagged */
};

#define FORECAST_TRUSTED 3

struct forecasts {
    bool contended; /* another program may take the GPU in the middle of a kernel */
    bool occupied;  /* and is known to be at work */
    uint64_t salt;
    uint8_t doubts;
    unsigned evictions;
    struct forecast sets[FORECAST_SETS][FORECAST_WAYS];
};

/* Finds or makes the entry, which is good until the next call on this table. `is_exempt` is asked
 * once for each function. */
struct forecast *forecast_for(struct forecasts *table, const struct work *work,
                              bool (*is_exempt)(const struct work *));

/* The entry if it is still in the table, or NULL. */
struct forecast *forecast_find(struct forecasts *table, const struct work *work);

void forecast_learn(struct forecasts *table, const struct work *work, int64_t ran_ns, int64_t now);

/* From the function's latest timing, whatever its shape was; 0 if there is none. */
double forecast_ns_per_thread(struct forecasts *table, const struct work *work);

/* How long a shape that has not been timed may run, by the function's latest timing; 0 if there is
 * none. A launch of fewer than `resident_threads` takes as long as one of that many. */
double forecast_by_size(struct forecasts *table, const struct work *work, double resident_threads);

/* Whether the function's latest timing was at least `least_ns`. If so it foretells no more, since a
 * function that is being cut is not timed again. */
bool forecast_take_latest(struct forecasts *table, const struct work *work, int64_t least_ns);

static inline bool forecast_is_unknown(const struct forecast *forecast)
{
    return !forecast->samples && !forecast->guessed;
}

static inline bool forecast_wants_timing(const struct forecasts *table,
                                         const struct forecast *forecast)
{
    return forecast->samples < FORECAST_TRUSTED || forecast->doubts != table->doubts;
}

/* Some forecast is wrong and we cannot tell which: have each timed again. */
static inline void forecast_doubt_all(struct forecasts *table)
{
    table->doubts++;
}

/* The driver reuses the handles of destroyed graphs and unloaded functions. */
void forecast_forget(struct forecasts *table, const struct work *work);
void forecast_forget_all(struct forecasts *table);
