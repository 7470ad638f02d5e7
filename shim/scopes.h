/* The scopes that this process belongs to, and the cap of each. Any thread may call, once the
 * process has started. */
#ifndef SHIM_SCOPES_H
#define SHIM_SCOPES_H

#include "shim/board/controls.h"

struct scope {
    uint64_t key;    /* 0 if the process has no such scope */
    share_t setting; /* its cap by the environment */
    share_t cap;     /* and after any later order */
    enum cap_source source;
    struct control control;
};

struct scopes {
    struct scope each[SCOPES];
    uint64_t program;
    bool paused;
};

void scopes_init(struct scopes *scopes, int device);

/* Takes in the latest orders. Without a board the last caps stand, but a pause ends, since nobody
 * could end it any more. */
void scopes_refresh(struct scopes *scopes, const struct board *board);

void scopes_set_own_duty(share_t duty);

#endif
