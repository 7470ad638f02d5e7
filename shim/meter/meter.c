#include "shim/meter/meter.h"

#include <stdlib.h>

struct lane *meter_find_lane(struct meter *meter, struct lane_key key)
{
    for (int i = 0; i < meter->lane_count; i++)
        if (lane_keys_equal(meter->keys[i], key))
            return &meter->lanes[i];
    return NULL;
}

struct context *meter_find_context(struct meter *meter, CUcontext handle)
{
    struct context *context = meter->contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

static struct context *make_context(struct meter *meter, CUcontext handle)
{
    struct context *context = calloc(1, sizeof(*context));
    if (context) {
        context->handle = handle;
        context->next = meter->contexts;
        meter->contexts = context;
    }
    return context;
}

void meter_write_off(struct meter *meter, struct segment segment)
{
    meter->busy_ns += segment.debit_ns;
}

void meter_write_off_open(struct meter *meter)
{
    for (int i = 0; i < meter->lane_count; i++)
        meter_write_off(meter, lane_take_open(&meter->lanes[i]));
}

static void write_off_lane(struct meter *meter, struct lane *lane, bool events_alive)
{
    meter_write_off(meter, lane_take_open(lane));
    while (lane->count) {
        struct mark mark = lane_take_oldest(lane);
        meter_write_off(meter, mark.segment);
        if (events_alive)
            context_return_event(lane->context, mark.event);
    }
}

void meter_write_off_lane(struct meter *meter, struct lane *lane)
{
    write_off_lane(meter, lane, true);
}

static void retire(struct meter *meter, struct lane *lane, bool events_alive)
{
    write_off_lane(meter, lane, events_alive);
    meter->retired_ns = max64(meter->retired_ns, lane->until_ns);
    *lane = (struct lane){.generation = lane->generation + 1};
    meter->keys[lane - meter->lanes] = (struct lane_key){0};
}

/* An idle lane has nothing to lose, so it goes before any that is not. */
static bool is_quieter(const struct lane *lane, const struct lane *other)
{
    if (lane_is_idle(lane) != lane_is_idle(other))
        return lane_is_idle(lane);
    return lane->launched_ns < other->launched_ns;
}

static struct lane *vacant_lane(struct meter *meter)
{
    struct lane *quietest = NULL;
    for (int i = 0; i < meter->lane_count; i++) {
        struct lane *lane = &meter->lanes[i];
        if (!lane->context)
            return lane;
        if (!lane->recording && (!quietest || is_quieter(lane, quietest)))
            quietest = lane;
    }
    if (meter->lane_count < METER_LANES)
        return &meter->lanes[meter->lane_count++];
    if (quietest)
        retire(meter, quietest, true);
    return quietest;
}

struct lane *meter_make_lane(struct meter *meter, struct lane_key key)
{
    struct context *context = meter_find_context(meter, key.context);
    if (!context)
        context = make_context(meter, key.context);
    struct lane *lane = context ? vacant_lane(meter) : NULL;
    if (lane) {
        lane->context = context;
        lane->stream = key.stream;
        meter->keys[lane - meter->lanes] = key;
    }
    return lane;
}

void meter_drop_context(struct meter *meter, struct context *context, bool alive)
{
    for (int i = 0; i < meter->lane_count; i++)
        if (meter->lanes[i].context == context)
            retire(meter, &meter->lanes[i], alive);
    if (alive)
        context_destroy_events(context);
    struct context **link = &meter->contexts;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
    free(context);
    forecast_forget_all(&meter->forecasts);
}

void meter_withdraw(struct meter *meter, struct lane *lane, struct charge charge, bool watched)
{
    if (watched && !lane_remove(lane, charge))
        return;
    if (!watched)
        meter->busy_ns -= charge.debit_ns;
    meter->correction_ns -= charge.debit_ns;
    lane->until_ns -= charge.forecast_ns;
}

void meter_note_record(struct meter *meter, const struct lane *lane, CUevent event)
{
    size_t slot = (uintptr_t)event % METER_RECORDS;
    meter->records[slot].event = event;
    meter->records[slot].due_ns = lane ? max64(lane->until_ns, lane->after_ns) : 0;
}

void meter_note_join(const struct meter *meter, struct lane *lane, CUevent event)
{
    size_t slot = (uintptr_t)event % METER_RECORDS;
    if (meter->records[slot].event == event)
        lane->after_ns = max64(lane->after_ns, meter->records[slot].due_ns);
}

int64_t meter_awaited_from(struct meter *meter)
{
    int64_t from_ns = INT64_MAX;
    for (int i = 0; i < meter->lane_count; i++) {
        struct lane *lane = &meter->lanes[i];
        for (unsigned age = 0; age < lane->count; age++) {
            const struct segment *segment = &lane_mark(lane, age)->segment;
            if (segment->awaits)
                from_ns = min64(from_ns,
                                max64(lane->done.host_ns, segment->last_ns) + segment->forecast_ns);
            if (segment->launches)
                break;
        }
    }
    return from_ns;
}

bool meter_has_untimed_work(struct meter *meter)
{
    for (int i = 0; i < meter->lane_count; i++) {
        struct lane *lane = &meter->lanes[i];
        for (unsigned age = 0; age < lane->count; age++)
            if (lane_mark(lane, age)->segment.untimed)
                return true;
    }
    return false;
}

bool meter_has_marks(const struct meter *meter)
{
    for (int i = 0; i < meter->lane_count; i++)
        if (meter->lanes[i].count)
            return true;
    return false;
}

int64_t meter_busy_at(struct meter *meter, int64_t now)
{
    int64_t sum = meter->busy_ns - max64(meter->until_ns - now, 0);
    for (int i = 0; i < meter->lane_count; i++) {
        struct lane *lane = &meter->lanes[i];
        sum += lane->open.debit_ns;
        for (unsigned age = 0; age < lane->count; age++)
            sum += lane_mark(lane, age)->segment.debit_ns;
    }
    return sum;
}
