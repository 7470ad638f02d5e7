/* The board that the command's own environment names. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/error.h"
#include "shim/board/board.h"

/* NULL on failure. Call once: the board stays open until the command ends. */
struct board *session_open(struct error *error);

/* Call after each sleep, before touching the board again. */
bool session_check(const struct board *board, struct error *error);

/* Sleeps, whatever signals arrive. */
void session_sleep(int64_t ns);

#endif
