#include "shim/board/controls.h"

#include "shim/board/keys.h"

/* Time for a writer to fill in the entry that it has claimed. */
#define FRESH_NS (1 * SECOND)

static int controls_used(const struct board *board)
{
    return (int)min64(board->file->controls_used, BOARD_CONTROLS);
}

/* Writers that race may make two entries for a key. Everyone then uses the first. */
static struct board_control *find(const struct board *board, uint64_t key)
{
    for (int index = 0; key && index < controls_used(board); index++)
        if (board->file->controls[index].key == key)
            return &board->file->controls[index];
    return NULL;
}

struct control controls_read(const struct board *board, uint64_t key)
{
    const struct board_control *entry = find(board, key);
    if (!entry)
        return (struct control){0};
    share_t duty = entry->duty;
    return (struct control){
        .paused = entry->paused == 1,
        .duty = duty >= SHARE_LEAST && duty <= SHARE_ALL ? duty : 0,
        .duty_at_ns = entry->duty_at_ns,
    };
}

static bool is_stale(const struct board *board, const struct board_control *entry, uint64_t key)
{
    return !key || (keys_process(entry->pid) != key && !board_scope_is_live(board, key));
}

/* The entry is claimed by its time stamp, and cleared before its new key makes it visible. */
static bool take_over(struct board *board, struct board_control *entry, uint64_t key, pid_t pid,
                      int64_t now)
{
    int64_t touched_ns = entry->touched_ns;
    bool fresh = touched_ns > now - FRESH_NS && touched_ns < now + FRESH_NS;
    if (fresh || !is_stale(board, entry, entry->key) ||
        !atomic_compare_exchange_strong(&entry->touched_ns, &touched_ns, now))
        return false;
    entry->key = 0;
    entry->paused = 0;
    entry->duty = 0;
    entry->pid = pid;
    entry->key = key;
    return true;
}

struct board_control *controls_entry(struct board *board, uint64_t key, pid_t pid, int64_t now)
{
    for (int index = 0; index < BOARD_CONTROLS && !find(board, key); index++)
        if (take_over(board, &board->file->controls[index], key, pid, now))
            board_note_used(&board->file->controls_used, index);
    return find(board, key);
}

void controls_forget(struct board *board, uint64_t key)
{
    for (int index = 0; index < controls_used(board); index++) {
        uint64_t expected = key;
        atomic_compare_exchange_strong(&board->file->controls[index].key, &expected, 0);
    }
}
