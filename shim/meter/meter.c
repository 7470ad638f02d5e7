#include "shim/meter/meter.h"

#include <stdlib.h>

/* A segment that is forecast to be shorter is worth waiting for, to see that it ends. */
#define SOON_NS (5 * MS)

struct stream *meter_find_stream(struct meter *meter, struct stream_key key)
{
    for (int i = 0; i < meter->stream_count; i++)
        if (stream_keys_equal(meter->keys[i], key))
            return &meter->streams[i];
    return NULL;
}

struct context *meter_find_context(struct meter *meter, CUcontext handle)
{
    struct context *context = meter->contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

void meter_write_off(struct meter *meter, struct segment segment)
{
    meter->busy_ns += segment.debit_ns;
}

void meter_write_off_open(struct meter *meter)
{
    for (int i = 0; i < meter->stream_count; i++)
        meter_write_off(meter, stream_take_open(&meter->streams[i]));
}

void meter_write_off_stream(struct meter *meter, struct stream *stream, bool events_alive)
{
    meter_write_off(meter, stream_take_open(stream));
    while (stream->count) {
        struct event event = stream_take_oldest(stream);
        meter_write_off(meter, event.segment);
        if (events_alive)
            context_return_event(stream->context, event.handle);
    }
}

static void retire(struct meter *meter, struct stream *stream, bool events_alive)
{
    meter_write_off_stream(meter, stream, events_alive);
    meter->retired_ns = max64(meter->retired_ns, stream->until_ns);
    *stream = (struct stream){.generation = stream->generation + 1};
    meter->keys[stream - meter->streams] = (struct stream_key){0};
}

/* An idle stream has nothing to lose, so it goes before any that is not. */
static bool is_quieter(const struct stream *stream, const struct stream *other)
{
    if (stream_is_idle(stream) != stream_is_idle(other))
        return stream_is_idle(stream);
    return stream->launched_ns < other->launched_ns;
}

static struct stream *vacant_stream(struct meter *meter)
{
    struct stream *quietest = NULL;
    for (int i = 0; i < meter->stream_count; i++) {
        struct stream *stream = &meter->streams[i];
        if (!stream->context)
            return stream;
        if (!stream->recording && (!quietest || is_quieter(stream, quietest)))
            quietest = stream;
    }
    if (meter->stream_count < METER_STREAMS)
        return &meter->streams[meter->stream_count++];
    if (quietest)
        retire(meter, quietest, true);
    return quietest;
}

struct stream *meter_make_stream(struct meter *meter, struct stream_key key)
{
    struct context *context = meter_find_context(meter, key.context);
    if (!context && (context = malloc(sizeof(*context)))) {
        *context = (struct context){.next = meter->contexts, .handle = key.context};
        meter->contexts = context;
    }
    struct stream *stream = context ? vacant_stream(meter) : NULL;
    if (stream) {
        stream->context = context;
        stream->handle = key.handle;
        stream->account = &meter->accounts[stream - meter->streams];
        for (int i = 0; i < STREAM_SEGMENTS; i++)
            stream->account->shut_ns[i] = 0;
        meter->keys[stream - meter->streams] = key;
    }
    return stream;
}

void meter_drop_context(struct meter *meter, struct context *context, bool alive)
{
    for (int i = 0; i < meter->stream_count; i++)
        if (meter->streams[i].context == context)
            retire(meter, &meter->streams[i], alive);
    if (alive)
        context_destroy_events(context);
    meter->spare_gate_words = context->gate_page.words ?: meter->spare_gate_words;
    struct context **link = &meter->contexts;
    while (*link != context)
        link = &(*link)->next;
    *link = context->next;
    free(context);
    forecast_forget_all(&meter->forecasts);
}

void meter_withdraw(struct meter *meter, struct stream *stream, struct charge charge, bool watched)
{
    if (watched && !stream_remove(stream, charge))
        return;
    if (!watched)
        meter->busy_ns -= charge.debit_ns;
    meter->correction_ns -= charge.debit_ns;
    stream->until_ns -= charge.forecast_ns;
}

int64_t meter_awaited_from(const struct meter *meter)
{
    int64_t from_ns = INT64_MAX;
    for (int i = 0; i < meter->stream_count; i++) {
        const struct stream *stream = &meter->streams[i];
        const struct segment *segment = stream_running_segment(stream);
        if (segment && segment->awaits)
            from_ns = min64(from_ns,
                            max64(stream->done.host_ns, segment->last_ns) + segment->forecast_ns);
    }
    return from_ns;
}

int64_t meter_longest_in_doubt(const struct meter *meter, const struct stream *except,
                               int64_t since_ns, int64_t now)
{
    int64_t longest_ns = -1;
    for (int i = 0; i < meter->stream_count; i++) {
        const struct stream *stream = &meter->streams[i];
        const struct segment *segment = stream_running_segment(stream);
        if (!segment && stream->open.launches && stream->launcher == thread_id())
            segment = &stream->open;
        if (!segment || stream == except)
            continue;
        int64_t moved_ns = max64(stream->done.host_ns, stream->account->moved_ns);
        int64_t overdue_ns = now - max64(moved_ns, segment->last_ns) - 2 * segment->forecast_ns;
        bool soon_known = moved_ns < since_ns && segment->forecast_ns < SOON_NS;
        bool in_doubt = segment->untimed || segment->awaits || soon_known;
        longest_ns = max64(longest_ns, in_doubt ? max64(overdue_ns, 0) : overdue_ns);
    }
    return longest_ns;
}

bool meter_has_untimed_work(const struct meter *meter)
{
    for (int i = 0; i < meter->stream_count; i++) {
        const struct stream *stream = &meter->streams[i];
        for (unsigned age = 0; age < stream->count; age++)
            if (stream_event(stream, age)->segment.untimed)
                return true;
    }
    return false;
}

bool meter_has_events(const struct meter *meter)
{
    for (int i = 0; i < meter->stream_count; i++)
        if (meter->streams[i].count)
            return true;
    return false;
}

bool meter_is_idle(const struct meter *meter)
{
    for (int i = 0; i < meter->stream_count; i++)
        if (!stream_is_idle(&meter->streams[i]) || meter->accounts[i].gates)
            return false;
    return true;
}

bool meter_used_other_stream(const struct meter *meter, const struct stream *except,
                             int64_t since_ns)
{
    for (int i = 0; i < meter->stream_count; i++) {
        const struct stream *stream = &meter->streams[i];
        if (stream != except && (!stream_is_idle(stream) || meter->accounts[i].gates ||
                                 stream->done.host_ns > since_ns))
            return true;
    }
    return false;
}

int64_t meter_unbilled_since(const struct meter *meter, int64_t now)
{
    int64_t since_ns = now;
    for (const struct stream *stream = meter->streams;
         stream < meter->streams + meter->stream_count; stream++)
        since_ns = min64(since_ns, stream_unbilled_since(stream, meter->launches_block, now));
    return since_ns;
}

void meter_count_delay(struct meter *meter, int64_t now)
{
    program_events_count_delay(&meter->program_events, meter_is_idle(meter) ? meter->until_ns : now,
                               now);
}

void meter_hide_from_events(struct meter *meter, int64_t from_ns, int64_t now)
{
    program_events_note_hold(&meter->program_events, from_ns, now);
    meter_count_delay(meter, now);
}

int64_t meter_busy_at(const struct meter *meter, int64_t now)
{
    return meter->busy_ns + meter_unaudited_debits(meter) - max64(meter->until_ns - now, 0);
}

int64_t meter_unaudited_debits(const struct meter *meter)
{
    int64_t sum = 0;
    for (int i = 0; i < meter->stream_count; i++) {
        const struct stream *stream = &meter->streams[i];
        sum += stream->open.debit_ns;
        for (unsigned age = 0; age < stream->count; age++)
            sum += stream_event(stream, age)->segment.debit_ns;
    }
    return sum;
}
