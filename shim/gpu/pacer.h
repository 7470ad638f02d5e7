/* Asks each governor in turn whether a launch may go. It never sleeps. The GPU's lock guards it. */
#pragma once

#include "shim/gpu/gates.h"
#include "shim/gpu/other_gpus.h"
#include "shim/gpu/round_robin.h"
#include "shim/gpu/yielding.h"
#include "shim/policy/burst_limit.h"

/* From this length on, a launch would keep its thread from other GPUs for too long. */
#define PACER_LENGTHY_NS (50 * MS)

/* As much work as can be queued where it may have to stop at once. */
#define PACER_SHORT_QUEUE_NS (6 * MS)

#define PACER_OVERSLEEP_NS (200 * US)

struct pacer {
    const struct meter *meter;
    const struct limits *limits;
    struct budget budget;
    struct burst_limit burst_limit;
    struct yielding yielding;
    struct round_robin round_robin;
    int64_t probed_ns;
    int64_t lengthy_until_ns; /* when the latest such launch will have run and been paid for */

    /* What signals have let through since a launch last went of its own right. */
    int64_t advanced_ns;
    int64_t grace_from_ns;
    int grace_gates; /* since the latest signal, with the pieces that went without one */
};

enum wait_reason {
    FOR_ORDER,
    FOR_DEBT,
    FOR_BURST_LIMIT,
    FOR_TURN,
    FOR_BACKLOG,
    FOR_OTHERS,
    FOR_PROBE, /* an event that the caller records instead of sleeping */
    FOR_NEWS,  /* look again at once */
    FOR_PIECE, /* of a cut launch, to finish */
};

struct hold {
    enum wait_reason reason;
    int64_t ns; /* 0 admits the launch */
};

/* A launch that wants to go, and how it has been kept waiting so far. */
struct candidate {
    const struct work *work;
    struct stream *stream;
    struct forecast forecast;
    int64_t now;
    int64_t waiting_from_ns; /* 0 until it first sleeps */
    int64_t waited_for_backlog_ns;
    bool waited_for_debt;
    int64_t grace_from_ns; /* of a signal that wants it through; 0 if there is none */

    /* From admission.h. */
    bool overdraws;      /* it goes although a governor would have it wait */
    enum gate_kind gate; /* that it has to go behind */
    bool is_let_go;      /* that is for the sake of other GPUs */
    bool is_too_long;    /* it is a piece, and is to be made shorter instead of going */
};

/* Takes up the duty that the limits now give. */
void pacer_follow_limits(struct pacer *pacer, int64_t now);

/* What the first governor that objects to the launch asks for. */
struct hold pacer_wait(struct pacer *pacer, const struct candidate *launch);

/* How long yielding wants the next piece of a cut launch to be; 0 if it has no wish. */
int64_t pacer_piece_length(const struct pacer *pacer, int64_t now);

/* For a launch that may go: whether a short gate is to break its burst. */
bool pacer_takes_break(struct pacer *pacer, const struct candidate *launch);

bool pacer_can_gate(const struct pacer *pacer, const struct candidate *launch);

/* The work ahead of the launch on its stream, and for how long that has not been seen to advance.
 */
struct backlog pacer_backlog(const struct pacer *pacer, const struct candidate *launch);
int64_t pacer_time_without_progress(const struct candidate *launch, const struct backlog *backlog,
                                    bool gated);

/* Before a sleep. Returns whether the wait is for the cap's sake. */
bool pacer_note_sleep(struct pacer *pacer, enum wait_reason reason, int64_t now);
void pacer_note_waking(struct pacer *pacer, struct candidate *launch, enum wait_reason reason,
                       int64_t from_ns, int64_t now);

/* The launch may go, and then has been entered in the meter. */
void pacer_note_admission(struct pacer *pacer, const struct candidate *launch);
void pacer_note_launch(struct pacer *pacer, const struct candidate *launch, struct charge charge);

static inline bool pacer_is_lengthy(const struct candidate *launch)
{
    return launch->work->is_of_lengthy || launch->forecast.mean_ns >= PACER_LENGTHY_NS;
}

static inline bool pacer_has_cap_or_pause(const struct pacer *pacer)
{
    return pacer->budget.duty < SHARE_ALL || pacer->limits->halted;
}

static inline bool pacer_cap_binds(const struct pacer *pacer, int64_t now)
{
    return now < pacer->burst_limit.binding_until_ns;
}

static inline bool pacer_is_alert(const struct pacer *pacer, int64_t now)
{
    return pacer->limits->settings->yield && yield_is_alert(&pacer->yielding.governor, now);
}

static inline bool pacer_steps_aside(const struct pacer *pacer, int64_t now)
{
    return pacer->limits->settings->yield && yield_is_shared(&pacer->yielding.governor, now);
}

/* The meter works harder under a lower cap. Agility needs segments of about a millisecond. */
static inline share_t pacer_metering_duty(const struct pacer *pacer)
{
    return (share_t)min64(pacer->budget.duty,
                          limits_are_agile(pacer->limits) ? SHARE_ALL / 4 * 3 : SHARE_ALL);
}
