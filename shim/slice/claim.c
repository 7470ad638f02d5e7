#include "shim/slice/claim.h"

#include "shim/interrupt.h"
#include "shim/os.h"
#include "shim/process.h"
#include "shim/stopwatch.h"

#define CLAIMS 256

/* A holder that shows no sign of life for this long may have been jumped out of by a handler. */
#define PATIENCE_NS (60 * SECOND)
#define POLL_NS (500 * US)

/* The patience may have been spent with the whole process stopped. */
#define LAST_CHANCE_NS (5 * SECOND)

static struct claim {
    uint64_t thread; /* 0 while it is free */
    struct lane_key key;
    uint64_t ticket;
    int64_t renewed_ns;
    bool cuts;
    struct stopwatch overdue; /* run by its waiters, once their patience is spent */
} claims[CLAIMS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t tickets;
static struct claim *claims_end = claims; /* past the last that was ever used */
static THREAD_LOCAL struct claim *own;

/* Needs the lock. */
static struct claim *held_by(uint64_t thread)
{
    for (struct claim *claim = claims; claim < claims_end; claim++)
        if (claim->thread == thread)
            return claim;
    return NULL;
}

/* Needs the lock. */
static void renew(struct claim *claim)
{
    claim->renewed_ns = os_now();
    claim->overdue = (struct stopwatch){0};
}

static bool is_ahead(struct claim *other, const struct claim *claim)
{
    return other->thread && other->ticket < claim->ticket && (other->cuts || claim->cuts) &&
           lane_keys_equal(other->key, claim->key) &&
           (claim->renewed_ns - other->renewed_ns < PATIENCE_NS ||
            stopwatch_read(&other->overdue) < LAST_CHANCE_NS);
}

/* Every claim is asked, so that their last chances run together. */
static bool must_wait(struct claim *claim)
{
    bool waits = false;
    pthread_mutex_lock(&lock);
    renew(claim);
    for (struct claim *other = claims; other < claims_end; other++)
        waits |= is_ahead(other, claim);
    pthread_mutex_unlock(&lock);
    return waits;
}

static struct claim *take(struct lane_key key, bool cuts)
{
    uint64_t thread = process_thread_id();
    pthread_mutex_lock(&lock);
    struct claim *claim = held_by(thread) ?: held_by(0);
    if (!claim && claims_end < claims + CLAIMS)
        claim = claims_end++;
    if (claim)
        *claim = (struct claim){thread, key, ++tickets, os_now(), cuts, {0}};
    own = claim;
    bool alone = claims_end == claims + 1;
    pthread_mutex_unlock(&lock);

    /* An interrupt makes those ahead send their rest at once. */
    while (claim && !alone && must_wait(claim))
        interrupt_sleep(POLL_NS);
    return claim;
}

struct claim *claim_stream(struct lane_key key)
{
    return take(key, true);
}

struct claim *claim_beside_cuts(struct lane_key key)
{
    return take(key, false);
}

void claim_renew(void)
{
    struct claim *claim = own;
    if (!claim)
        return;
    pthread_mutex_lock(&lock);
    renew(claim);
    pthread_mutex_unlock(&lock);
}

/* A launch from a signal handler may have ended it already. */
void claim_end(struct claim *claim)
{
    if (!claim)
        return;
    pthread_mutex_lock(&lock);
    if (claim->thread == process_thread_id())
        claim->thread = 0;
    own = NULL;
    pthread_mutex_unlock(&lock);
}
