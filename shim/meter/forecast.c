#include "shim/meter/forecast.h"

#include <stddef.h>

/* What to fear of a function that has never been timed. */
#define UNKNOWN_PEAK_NS (2 * MS)

/* Differences this small are the noise of timing. */
#define NOISE_NS (20 * US)

/* The least that another program's turn adds. */
#define STRETCH_NS (300 * US)

/* One long run may be an accident, such as another process's turn; two are the kernel's nature. */
#define ACCIDENT_FEARED_NS (100 * MS)
#define HABIT_FEARED_NS (10 * SECOND)

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 29;
}

static uint64_t function_key(const struct forecasts *table, const struct work *work)
{
    return mix((uintptr_t)work->code + table->salt);
}

static uint64_t shape_key(const struct forecasts *table, const struct work *work)
{
    return mix(function_key(table, work) + work->shape + 1);
}

static struct forecast *find(struct forecasts *table, uint64_t key)
{
    struct forecast *set = table->sets[key % FORECAST_SETS];
    for (int way = 0; way < FORECAST_WAYS; way++)
        if (set[way].key == key)
            return &set[way];
    return NULL;
}

/* Entries that were never timed go first, so a flood of new shapes spares what has been learnt. */
static struct forecast *insert(struct forecasts *table, struct forecast entry)
{
    struct forecast *set = table->sets[entry.key % FORECAST_SETS];
    struct forecast *victim = &set[table->evictions++ % FORECAST_WAYS];
    for (int way = 0; way < FORECAST_WAYS && victim->key; way++)
        if (!set[way].key || (set[way].guessed && !victim->guessed))
            victim = &set[way];
    *victim = entry;
    return victim;
}

static struct forecast first_guess(struct forecasts *table, const struct work *work,
                                   bool (*is_exempt)(const struct work *))
{
    struct forecast guess = {.key = function_key(table, work), .peak_ns = UNKNOWN_PEAK_NS};
    if (work->is_graph)
        return guess;
    const struct forecast *function = find(table, guess.key);
    if (!function) {
        guess.exempt = is_exempt(work);
        function = insert(table, guess);
    }
    guess.exempt = function->exempt;
    if (function->samples) {
        /* A larger grid may fit in the same wave, or may take longer in proportion. */
        double growth = function->threads > 0 ? (double)work->threads / function->threads : 1;
        double feared_ns = (double)function->mean_ns * (growth > 1 ? growth : 1);
        guess.guessed = true;
        guess.mean_ns =
            growth < 1 ? (int64_t)((double)function->mean_ns * growth) : function->mean_ns;
        guess.peak_ns =
            feared_ns < (double)SECOND ? (int64_t)feared_ns : max64(SECOND, guess.mean_ns);
    }
    return guess;
}

struct forecast *forecast_find(struct forecasts *table, const struct work *work)
{
    return find(table, shape_key(table, work));
}

struct forecast *forecast_for(struct forecasts *table, const struct work *work,
                              bool (*is_exempt)(const struct work *))
{
    struct forecast *forecast = forecast_find(table, work);
    /* A piece of this size may have been timed in a launch with other arguments, or across
     * another program's frame. */
    if (forecast && work->expected_ns && (work->ends_by_clock || work->sized_for_ns)) {
        forecast->mean_ns =
            clamp64(forecast->mean_ns, work->expected_ns, work->expected_ns * 5 / 4 + STRETCH_NS);
        forecast->peak_ns = max64(forecast->peak_ns, forecast->mean_ns);
    }
    if (forecast)
        return forecast;
    struct forecast guess = first_guess(table, work, is_exempt);
    guess.key = shape_key(table, work);
    guess.piece = work->is_piece;
    if (work->expected_ns) {
        guess.mean_ns = guess.peak_ns = work->expected_ns;
        guess.guessed = true;
    }
    return insert(table, guess);
}

double forecast_ns_per_thread(struct forecasts *table, const struct work *work)
{
    const struct forecast *function = find(table, function_key(table, work));
    return function && function->threads > 0 ? (double)function->mean_ns / function->threads : 0;
}

double forecast_by_size(struct forecasts *table, const struct work *work, double resident_threads)
{
    const struct forecast *function = find(table, function_key(table, work));
    if (!function || !function->samples)
        return 0;
    double timed = function->threads > resident_threads ? function->threads : resident_threads;
    double threads = (double)work->threads;
    return (double)function->mean_ns * (threads > resident_threads ? threads : resident_threads) /
           timed;
}

bool forecast_take_latest(struct forecasts *table, const struct work *work, int64_t least_ns)
{
    struct forecast *function = find(table, function_key(table, work));
    if (!function || !function->samples || function->mean_ns < least_ns)
        return false;
    function->samples = 0;
    return true;
}

static void learn_mean(struct forecast *forecast, int64_t ran_ns)
{
    bool jumped =
        ran_ns > 2 * forecast->mean_ns + NOISE_NS || 2 * ran_ns + NOISE_NS < forecast->mean_ns;
    /* The first run may have loaded code, so the second replaces it. */
    if (forecast->samples < 2 || jumped)
        forecast->mean_ns = ran_ns;
    else
        forecast->mean_ns += (ran_ns - forecast->mean_ns) / 4;
}

static void learn_peak(struct forecast *forecast, int64_t ran_ns, int64_t now)
{
    if (!forecast->samples || ran_ns > 2 * forecast->peak_ns) {
        forecast->peak_ns = ran_ns;
        forecast->peak_until_ns = now + ACCIDENT_FEARED_NS;
    } else if (2 * ran_ns >= forecast->peak_ns) {
        forecast->peak_ns = max64(ran_ns, forecast->peak_ns - (forecast->peak_ns - ran_ns) / 8);
        forecast->peak_until_ns = now + HABIT_FEARED_NS;
    } else if (now > forecast->peak_until_ns) {
        forecast->peak_ns /= 2;
    }
    forecast->peak_ns = max64(forecast->peak_ns, forecast->mean_ns);
}

void forecast_learn(struct forecasts *table, const struct work *work, int64_t ran_ns, int64_t now)
{
    struct forecast *forecast = forecast_find(table, work);
    if (forecast && table->contended && forecast->samples) {
        bool excused = forecast->stretches < (table->occupied ? 3 : 1);
        forecast->stretches =
            excused && ran_ns > forecast->mean_ns + STRETCH_NS ? forecast->stretches + 1 : 0;
        if (forecast->stretches)
            return;
    }
    struct forecast *function = find(table, function_key(table, work));
    if (function) {
        function->samples = 1;
        function->mean_ns = ran_ns;
        function->threads = (float)work->threads;
    }
    if (!forecast)
        return;
    learn_mean(forecast, ran_ns);
    learn_peak(forecast, ran_ns, now);
    forecast->samples += forecast->samples < FORECAST_TRUSTED;
    forecast->doubts = table->doubts;
    forecast->guessed = false;
}

void forecast_forget(struct forecasts *table, const struct work *work)
{
    struct forecast *forecast = forecast_find(table, work);
    if (forecast)
        *forecast = (struct forecast){0};
}

/* Old entries can no longer be found, and are evicted in time. */
void forecast_forget_all(struct forecasts *table)
{
    table->salt = mix(table->salt + 1);
}
