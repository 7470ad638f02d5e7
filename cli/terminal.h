/* Takes over the terminal for `top`, and gives it back as it was, also on a signal. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <termios.h>

struct terminal {
    bool has_keys; /* whether stdin is a terminal, whose modes are saved */
    struct termios modes;
    sigset_t mask;
    int fatal_signal; /* the one that ended a wait, or 0 */
};

struct terminal_size {
    int rows, columns;
};

enum terminal_event { TERMINAL_TIME_UP, TERMINAL_REDRAW, TERMINAL_QUIT };

/* Whether stdout is a terminal that can move its cursor. */
bool terminal_is_usable(void);
struct terminal_size terminal_size(void);

void terminal_enter(struct terminal *terminal);
enum terminal_event terminal_wait(struct terminal *terminal, int64_t ns);

/* Does not return if a signal asked the program to end: that signal is passed on. */
void terminal_leave(struct terminal *terminal);

#endif
