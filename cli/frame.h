/* Draws one picture of `top` on stdout. */
#ifndef CLI_FRAME_H
#define CLI_FRAME_H

#include "cli/history.h"

/* Over the last one, to fit the terminal. */
void frame_draw(const struct survey *survey, const struct history *history);

/* As plain lines, for a pipe or a file. */
void frame_print(const struct survey *survey, const struct history *history);

#endif
