/* What surrounds the calls that wait on a stream or add to it without launching. They end the open
 * segment, so that copies and waits are not billed. They never sleep for debt. Any thread may call,
 * and passes the boundary_call to boundary_end() after the real call. */
#ifndef SHIM_BOUNDARY_H
#define SHIM_BOUNDARY_H

#include "shim/gpu.h"
#include "shim/process.h"

enum boundary_kind {
    BOUNDARY_ADDS,      /* queues something else on the stream */
    BOUNDARY_DESTROYS,  /* destroys it, after which its handle may be reused */
    BOUNDARY_RECORDS,   /* records an event, which other streams may wait for; ends nothing */
    BOUNDARY_JOINS,     /* waits for an event, which may draw the stream into a capture */
    BOUNDARY_HOLDS_ALL, /* makes every stream of some context wait for an event */
    BOUNDARY_CAPTURES,  /* begins a capture */
    BOUNDARY_COPIES,    /* blocks for a copy */
    BOUNDARY_POLLS,     /* asks after work that may be on any stream */
    BOUNDARY_WAITS,     /* blocks for work that may be on any stream */
};

struct boundary_call {
    struct gpu *gpu; /* to audit afterwards */
    struct claim *claim;
    int64_t waiting_from; /* 0 unless the length of the wait matters */
    bool after_unwatched;
    bool spares_legacy_stream;
};

static inline bool boundary_wanted(void)
{
    return process_has_metered;
}

void boundary_begin(struct boundary_call *call, CUstream default_stream, CUstream stream,
                    enum boundary_kind kind, CUevent event);
void boundary_end(struct boundary_call *call, CUresult result);

#endif
