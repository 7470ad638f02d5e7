#include "bench/trace/trace.h"

#include <cupti.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 8 << 20 };

struct interval {
    uint64_t start_ns, end_ns;
};

#define CUPTI_CALLS(X)                                                                             \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)                                                           \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiGetResultString)

#define DECLARE(name) __typeof__(name) *(name);
static struct {
    CUPTI_CALLS(DECLARE)
} cupti;

/* CUPTI hands buffers back on a thread of its own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct interval *intervals;
static size_t count, capacity;
static bool lost_records;

static void append(struct interval interval)
{
    if (count == capacity) {
        size_t larger = capacity ? 2 * capacity : 1 << 16;
        struct interval *moved = realloc(intervals, larger * sizeof *moved);
        if (!moved) {
            lost_records = true;
            return;
        }
        intervals = moved;
        capacity = larger;
    }
    intervals[count++] = interval;
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

static void CUPTIAPI read_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    CUpti_Activity *record = NULL;
    size_t dropped = 0;

    (void)size;
    pthread_mutex_lock(&lock);
    while (used && cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        /* Later versions of the record keep these two fields where they are. */
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            continue;
        if (kernel->start && kernel->end)
            append((struct interval){kernel->start, kernel->end});
        else
            lost_records = true;
    }
    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    lost_records |= dropped > 0;
    pthread_mutex_unlock(&lock);
    free(buffer);
}

static const char *describe(CUptiResult result)
{
    const char *text = "unknown CUPTI error";

    if (result == CUPTI_SUCCESS)
        return NULL;
    cupti.cuptiGetResultString(result, &text);
    return text;
}

const char *trace_start(const char *cupti_path)
{
    /* PyTorch brings its own copy, and two in one process would compete for the driver. */
    void *library = dlopen(basename(cupti_path), RTLD_NOW | RTLD_NOLOAD);

    if (!library && !(library = dlopen(cupti_path, RTLD_NOW)))
        return "cannot load CUPTI";
#define RESOLVE(name)                                                                              \
    if (!(cupti.name = dlsym(library, #name)))                                                     \
        return "CUPTI lacks " #name;
    CUPTI_CALLS(RESOLVE)

    CUptiResult result = cupti.cuptiActivityRegisterCallbacks(lend_buffer, read_buffer);
    if (result == CUPTI_SUCCESS)
        result = cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    return describe(result);
}

const char *trace_save(const char *path)
{
    const char *error = describe(cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    if (error)
        return error;
    FILE *file = fopen(path, "wb");
    if (!file)
        return strerror(errno);

    pthread_mutex_lock(&lock);
    if (count && fwrite(intervals, sizeof *intervals, count, file) != count)
        error = strerror(errno);
    if (lost_records)
        error = "CUPTI lost records";
    count = 0;
    lost_records = false;
    pthread_mutex_unlock(&lock);
    return fclose(file) ? strerror(errno) : error;
}
