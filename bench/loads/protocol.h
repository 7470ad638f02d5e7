/* A C worker's end of the protocol that bench/worker.py describes. For the main thread alone. */
#ifndef BENCH_PROTOCOL_H
#define BENCH_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

/* Hands each request to `serve`, which prints one reply. Returns at the end of the input. */
void protocol_serve(void (*serve)(char **words, int count));

bool protocol_request_is_waiting(void);

/* An empty reply if `error` is null. */
void protocol_reply(const char *error);

/* Steps are kept until they are replied with, so that printing cannot disturb their timing. */
void protocol_note_step(int64_t start_ns, int64_t end_ns);
void protocol_reply_with_steps(void);

int64_t protocol_now_ns(void);
void protocol_sleep_until(int64_t ns);

#endif
