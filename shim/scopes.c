#include "shim/scopes.h"

#include "shim/board/keys.h"
#include "shim/board/membership.h"
#include "shim/os.h"
#include "shim/process.h"

/* The time is stored last, and says that there is a duty. */
static _Atomic share_t own_duty;
static _Atomic int64_t own_duty_at_ns;

void scopes_set_own_duty(share_t duty)
{
    own_duty = duty;
    own_duty_at_ns = max64(os_now(), 1);
}

static enum cap_source source_of(int scope)
{
    if (scope == SCOPE_PROCESS)
        return SOURCE_SETTING;
    return scope == SCOPE_GROUP ? SOURCE_GROUP : SOURCE_TREE;
}

void scopes_init(struct scopes *scopes, int device)
{
    struct membership member = membership_of(&process_settings, keys_self());
    *scopes = (struct scopes){.program = member.keys[member.program]};
    for (int scope = 0; scope < SCOPES; scope++)
        scopes->each[scope] =
            (struct scope){.key = member.keys[scope], .setting = member.caps[scope]};
    struct scope *program = &scopes->each[member.program];
    program->setting = (share_t)min64(program->setting, process_settings.device_duty[device]);
}

void scopes_refresh(struct scopes *scopes, const struct board *board)
{
    scopes->paused = false;
    for (int index = 0; index < SCOPES; index++) {
        struct scope *scope = &scopes->each[index];
        if (board)
            scope->control = controls_read(board, scope->key);
        scopes->paused |= board && scope->control.paused;
        scope->cap = scope->control.duty ? scope->control.duty : scope->setting;
        scope->source = source_of(index);
    }

    struct scope *own = &scopes->each[SCOPE_PROCESS];
    int64_t asked_ns = own_duty_at_ns;
    if (own->control.duty)
        own->source = SOURCE_COMMAND;
    if (asked_ns && (!own->control.duty || asked_ns > own->control.duty_at_ns)) {
        own->cap = own_duty;
        own->source = SOURCE_API;
    }
}
