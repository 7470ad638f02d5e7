#include "shim/boundary.h"

#include "shim/marks.h"
#include "shim/os.h"
#include "shim/slice/claim.h"
#include "shim/sms.h"

static bool may_start_capturing(enum boundary_kind kind)
{
    /* Only a program that captures at all pays for guarding its waits for events. */
    static atomic_bool program_captures;
    if (kind == BOUNDARY_CAPTURES)
        program_captures = true;
    return kind == BOUNDARY_CAPTURES || (kind == BOUNDARY_JOINS && program_captures);
}

static bool queues_work(enum boundary_kind kind)
{
    return kind == BOUNDARY_ADDS || kind == BOUNDARY_RECORDS || kind == BOUNDARY_JOINS ||
           kind == BOUNDARY_COPIES;
}

static void close_segments(struct boundary_call *call, struct gpu *gpu, struct lane *lane,
                           struct lane_key key, enum boundary_kind kind)
{
    bool adds = kind == BOUNDARY_ADDS || kind == BOUNDARY_DESTROYS || kind == BOUNDARY_JOINS;
    if (lane && (kind == BOUNDARY_WAITS || kind == BOUNDARY_POLLS)) {
        marks_seal_for_wait(gpu, lane);
    } else if (lane) {
        marks_seal(gpu, lane);
        lane->loaded |= adds;
    }
    if (kind == BOUNDARY_HOLDS_ALL)
        marks_expect_wait_on_all(gpu);
    else if (adds)
        marks_expect_implied_wait(gpu, key);
    else
        marks_close_own(gpu, key.context);

    bool blocks = kind == BOUNDARY_WAITS || kind == BOUNDARY_COPIES;
    call->after_unwatched = gpu->meter.unwatched;
    if (blocks && (gpu->meter.unwatched || gpu->sharing.neighbours.has_rivals))
        call->waiting_from = os_now();
    if (blocks && meter_has_untimed_work(&gpu->meter))
        sharing_note_unknown_wait(gpu, os_now());
    if (call->waiting_from || (blocks && meter_has_marks(&gpu->meter)))
        call->gpu = gpu;
    gpu->meter.unwatched = false;
}

void boundary_begin(struct boundary_call *call, CUstream default_stream, CUstream stream,
                    enum boundary_kind kind, CUevent event)
{
    *call = (struct boundary_call){0};
    if (!boundary_wanted())
        return;
    OS_KEEP_ERRNO;
    struct lane_key key;
    bool known = gpu_lane_key(stream ? stream : default_stream, &key) == CUDA_SUCCESS;
    if (known && process_settings.slice &&
        (kind == BOUNDARY_ADDS || kind == BOUNDARY_DESTROYS || kind == BOUNDARY_COPIES))
        call->claim = claim_beside_cuts(key);
    if (known && kind == BOUNDARY_DESTROYS)
        sms_forget_stream(key);
    call->spares_legacy_stream = may_start_capturing(kind);
    struct lane *lane;
    struct gpu *gpu = known ? gpu_lock_existing(key, &lane) : NULL;
    if (gpu) {
        if (kind == BOUNDARY_JOINS && lane)
            meter_note_join(&gpu->meter, lane, event);
        if (kind == BOUNDARY_RECORDS)
            meter_note_record(&gpu->meter, lane, event);
        else
            close_segments(call, gpu, lane, key, kind);
        if (queues_work(kind))
            marks_seal_implied(gpu, key);
        gpu_unlock(gpu);
    }
    if (call->spares_legacy_stream)
        marks_spare_legacy_stream();
}

/* The program may never launch again, and a wait is the last sure chance to see its work done. */
void boundary_end(struct boundary_call *call, CUresult result)
{
    claim_end(call->claim);
    if (call->spares_legacy_stream)
        marks_resume_legacy_stream();
    struct gpu *gpu = call->gpu;
    if (!gpu || result != CUDA_SUCCESS)
        return;
    OS_KEEP_ERRNO;
    gpu_lock(gpu);
    int64_t now = os_now();
    gpu->blocked_ns += call->waiting_from ? now - call->waiting_from : 0;
    if (call->waiting_from && call->after_unwatched)
        meter_note_wait(&gpu->meter, gpu->budget.duty, call->waiting_from, now);
    gpu_audit(gpu, now);
    if (now >= gpu->sharing.visit_due_ns)
        sharing_visit(gpu, true, now);
    gpu_unlock(gpu);
}
