#include "shim/log.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim/os.h"
#include "shim/text.h"

static _Atomic enum log_level threshold = LOG_WARN;

void log_set_level(enum log_level level)
{
    threshold = level;
}

bool log_enabled(enum log_level level)
{
    return level <= threshold;
}

/* Bypasses stdio, whose buffers and locks are the program's. If stderr is a broken pipe, the
 * SIGPIPE that we cause must not reach the program. */
static void write_to_stderr(const char *line, size_t length)
{
    sigset_t pipe_signal;
    sigset_t mask;
    sigset_t pending;
    OS_NO_CANCEL;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &mask);
    sigpending(&pending);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void log_line(enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    OS_KEEP_ERRNO;
    char line[640] = "gputhrottle: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + length, sizeof(line) - length, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    length = strlen(line);
    line[length] = '\n';
    write_to_stderr(line, length + 1);
}
