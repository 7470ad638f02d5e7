#include "shim/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "shim/gpu.h"
#include "shim/log.h"
#include "shim/process.h"

struct number {
    char text[32];
};

/* `value / unit` to one or two places, with a point whatever the program's locale. */
static struct number decimal(int64_t value, int64_t unit, int places)
{
    int64_t scale = places == 1 ? 10 : 100;
    int64_t steps = (value + unit / scale / 2) / (unit / scale);
    struct number number;
    (void)snprintf(number.text, sizeof(number.text), "%" PRId64 ".%0*" PRId64, steps / scale,
                   places, steps % scale);
    return number;
}

static struct number describe_cap(share_t duty)
{
    struct number cap = {"no cap"};
    if (duty % (SHARE_ALL / 100))
        (void)snprintf(cap.text, sizeof(cap.text), "cap %.8s%%",
                       decimal(duty, SHARE_ALL / 100, 1).text);
    else if (duty < SHARE_ALL)
        (void)snprintf(cap.text, sizeof(cap.text), "cap %d%%", duty / (SHARE_ALL / 100));
    return cap;
}

static void print_slicing(const struct gpu *gpu)
{
    for (int i = 0; i < gpu->report.count; i++) {
        const struct reported *kernel = &gpu->report.kernels[i];
        if (kernel->launches)
            log_line(LOG_SUMMARY, "GPU %d: cut %s: %" PRIu64 " launches into %" PRIu64 " pieces",
                     gpu->ordinal, kernel->name, kernel->launches, kernel->pieces);
        if (kernel->refusal.kind)
            log_line(LOG_SUMMARY, "GPU %d: %s", gpu->ordinal, report_explain(kernel).text);
    }
}

void summary_print(struct gpu *gpu)
{
    struct meter *meter = &gpu->meter;
    int64_t busy_ns = meter_busy_at(meter, meter->until_ns);
    int64_t span_ns = max64(meter->until_ns - gpu->started_ns, max64(busy_ns, 1));
    int64_t duty = (int64_t)((double)busy_ns / (double)span_ns * SHARE_ALL);
    log_line(LOG_SUMMARY,
             "GPU %d: %" PRIu64 " launches, duty %s%% (%s), slept %s s, longest kernel %s ms",
             gpu->ordinal, gpu->launches, decimal(duty, SHARE_ALL / 100, 1).text,
             describe_cap(gpu->budget.duty).text, decimal(gpu->slept_ns, SECOND, 2).text,
             decimal(meter->longest_ns, MS, 2).text);
    log_line(LOG_DEBUG, "GPU %d: %" PRIu64 " events recorded, %" PRIu64 " sleeps", gpu->ordinal,
             gpu->marks, gpu->sleeps);
    if (gpu->multiprocessors)
        log_line(LOG_SUMMARY, "GPU %d: using %d of %d multiprocessors", gpu->ordinal,
                 gpu->multiprocessors, gpu->all_multiprocessors);
    print_slicing(gpu);
    if (meter->longest_ns > SUMMARY_SMOOTH_KERNEL_NS && gpu_metering_duty(gpu) < SHARE_ALL)
        log_line(LOG_SUMMARY,
                 "GPU %d: a kernel of %s ms is too long to pace smoothly: the cap holds on "
                 "average, but the GPU is fully busy while that kernel runs%s",
                 gpu->ordinal, decimal(meter->longest_ns, MS, 1).text,
                 process_settings.slice ? ""
                                        : "; --slice (GPUTHROTTLE_SLICE=1) cuts it into pieces");
}
