/* Runs this command again as a child, and reads what it prints. */
#ifndef CLI_DOCTOR_CHILD_H
#define CLI_DOCTOR_CHILD_H

#include <sys/types.h>

#include "cli/error.h"

struct child {
    pid_t pid;
    int output;
    char line[320];
};

/* Starts `gputhrottle doctor --role ROLE`: through `gputhrottle run` unless `duty` is NULL. */
bool child_start(struct child *child, const char *role, const char *duty, struct error *error);

/* Waits for its one line, which must start with CHILD_OK. Returns what follows that, or NULL. */
#define CHILD_OK "ok "
const char *child_read(struct child *child, struct error *error);

/* Waits for it to end, and kills it if it does not. */
void child_finish(struct child *child);

#endif
