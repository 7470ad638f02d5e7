#include "bench/loads/protocol.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

enum { MAX_WORDS = 8, MAX_STEPS = 1 << 20 };

static struct {
    int64_t start_ns, end_ns;
} steps[MAX_STEPS];
static int64_t step_count;

void protocol_serve(void (*serve)(char **words, int count))
{
    char *line = NULL;
    size_t size = 0;

    /* A request that stdio had read ahead would not show as waiting. */
    setvbuf(stdin, NULL, _IONBF, 0);
    while (getline(&line, &size, stdin) > 0) {
        char *words[MAX_WORDS];
        int count = 0;

        for (char *word = strtok(line, "\t\n"); word && count < MAX_WORDS;
             word = strtok(NULL, "\t\n"))
            words[count++] = word;
        serve(words, count);
        fflush(stdout);
    }
    free(line);
}

bool protocol_request_is_waiting(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

void protocol_reply(const char *error)
{
    if (error)
        printf("{\"error\": \"%s\"}\n", error);
    else
        puts("{}");
}

void protocol_note_step(int64_t start_ns, int64_t end_ns)
{
    if (step_count < MAX_STEPS) {
        steps[step_count].start_ns = start_ns;
        steps[step_count].end_ns = end_ns;
    }
    step_count++;
}

void protocol_reply_with_steps(void)
{
    if (step_count > MAX_STEPS) {
        protocol_reply("too many steps to keep; shorten the span");
    } else {
        printf("{\"steps_ns\": [");
        for (int64_t i = 0; i < step_count; i++)
            printf("%s[%" PRId64 ", %" PRId64 "]", i ? ", " : "", steps[i].start_ns,
                   steps[i].end_ns);
        puts("]}");
    }
    step_count = 0;
}

int64_t protocol_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void protocol_sleep_until(int64_t ns)
{
    struct timespec until = {ns / SECOND, ns % SECOND};

    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}
