/* Serves the CUDA C loads to the runner. bench/worker.py describes the protocol. */
#include "bench/loads/cuda_loads.h"
#include "bench/loads/protocol.h"
#include "bench/trace/trace.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *trace_library;

static void run(const struct load *load, int64_t settle_ns, int64_t span_ns, int64_t min_steps)
{
    uint64_t at_begin = load_finished(load);
    int64_t begin_ns = protocol_now_ns(), start_ns = begin_ns;

    for (; start_ns - begin_ns < settle_ns; start_ns = protocol_now_ns())
        load_step(load);

    uint64_t at_start = load_finished(load);
    int64_t end_ns = start_ns;
    for (int64_t steps = 0; steps < min_steps || end_ns - start_ns < span_ns; steps++) {
        load_step(load);
        end_ns = protocol_now_ns();
    }
    uint64_t at_end = load_finished(load);

    load_drain();
    printf("{\"begin_ns\": %" PRId64 ", \"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64
           ", \"work\": %" PRIu64 ", \"total_work\": %" PRIu64 "}\n",
           begin_ns, start_ns, end_ns, at_end - at_start, load_finished(load) - at_begin);
}

static void timed_step(const struct load *load)
{
    int64_t start_ns = protocol_now_ns();

    load_step(load);
    protocol_note_step(start_ns, protocol_now_ns());
}

static void loop(const struct load *load)
{
    while (!protocol_request_is_waiting())
        timed_step(load);
    load_drain();
    protocol_reply_with_steps();
}

/* A gap starts when the last request ends, so no request's latency includes another's. */
static void answer(const struct load *load, int64_t mean_gap_ns, int64_t span_ns)
{
    unsigned short seed[3] = {1, 2, 3};

    for (int64_t end_ns = protocol_now_ns() + span_ns; protocol_now_ns() < end_ns;) {
        timed_step(load);
        double gap_ns = -log(1 - erand48(seed)) * (double)mean_gap_ns;
        protocol_sleep_until(protocol_now_ns() + (int64_t)gap_ns);
    }
    protocol_reply_with_steps();
}

static const char *start_trace(const char *library_path, const char *cupti_path)
{
    if (!(trace_library = dlopen(library_path, RTLD_NOW)))
        return "cannot load the trace library";
    __typeof__(trace_start) *start = dlsym(trace_library, "trace_start");
    return start(cupti_path);
}

static const char *save_trace(const char *path)
{
    if (!trace_library)
        return "no trace was started";
    __typeof__(trace_save) *save = dlsym(trace_library, "trace_save");
    return save(path);
}

static void serve(char **words, int count)
{
    const struct load *load = count > 1 ? load_find(words[1]) : NULL;

    if (load && count == 2 && !strcmp(words[0], "prepare"))
        printf("{\"checksum\": \"%016" PRIx64 "\"}\n", load_prepare(load));
    else if (load && count == 5 && !strcmp(words[0], "run"))
        run(load, strtoll(words[2], NULL, 10), strtoll(words[3], NULL, 10),
            strtoll(words[4], NULL, 10));
    else if (load && count == 2 && !strcmp(words[0], "loop"))
        loop(load);
    else if (count == 1 && !strcmp(words[0], "stop"))
        protocol_reply(NULL);
    else if (load && count == 4 && !strcmp(words[0], "answer"))
        answer(load, strtoll(words[2], NULL, 10), strtoll(words[3], NULL, 10));
    else if (count == 3 && !strcmp(words[0], "start-trace"))
        protocol_reply(start_trace(words[1], words[2]));
    else if (count == 2 && !strcmp(words[0], "save-trace"))
        protocol_reply(save_trace(words[1]));
    else
        protocol_reply("unknown request or load");
}

int main(void)
{
    protocol_serve(serve);
    return 0;
}
