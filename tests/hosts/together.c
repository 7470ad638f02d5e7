/* Runs shell commands side by side on one virtual clock and one set of time-sliced GPUs, and then
 * prints what each did on GPU 0. Runs repeat exactly. The other hosts are on the commands' PATH.
 *
 *   LD_LIBRARY_PATH=$PWD/build/sim GPUTHROTTLE_DIR=$(mktemp -d) \
 *   LD_PRELOAD="$PWD/build/sim/libvirtualtime.so $PWD/build/libgputhrottle.so" \
 *       build/tests/hosts/together warm_up_s=0.2 seconds=2 window_ms=100 \
 *       'GPUTHROTTLE_DUTY=0.3 job' 'sleep 1; GPUTHROTTLE_DUTY=0.6 job kernel_us=20000'
 *
 * The clock starts afresh in each run, so give each a fresh GPUTHROTTLE_DIR.
 *
 * Lines that begin "0: " are the figures of command 0, "0> " is its own output, and "all: " is the
 * sum. A command may run programs one after another, and `sleep` passes virtual time. To run them
 * side by side it must use `together` again, not `&`, and their figures are then in its output
 * alone. The others wait for ever for a program that is stopped, or killed outside its turn. */
#include "tests/sim/host.h"
#include "tests/sim/shared.h"

#include <libgen.h>
#include <limits.h>
#include <pthread.h>

enum { MAX_COMMANDS = 32 };

struct command {
    const char *text;
    bool running;
    int seat, status;
    double ended_s;
    char *output;
    struct sim_usage seen, unsampled, measured; /* `seen` is the seat's, which others had before */
    int64_t window_busy_ns[SIM_MAX_WINDOWS];
};

static double warm_up_s = 0.2, seconds = 2, window_ms = 100;
static int64_t start_ns, window_ns;
static int count, windows;
static struct command commands[MAX_COMMANDS];

/* Never contended, as threads take turns, but TSan cannot see those. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add(struct sim_usage *sum, struct sim_usage more)
{
    sum->busy_ns += more.busy_ns;
    sum->work_ns += more.work_ns;
}

static void catch_up(struct command *command)
{
    if (!command->running)
        return;
    struct sim_usage now = sim_seat_usage(command->seat, 0), seen = command->seen;
    add(&command->unsampled,
        (struct sim_usage){now.busy_ns - seen.busy_ns, now.work_ns - seen.work_ns});
    command->seen = now;
}

static void set_running(struct command *command, bool running)
{
    pthread_mutex_lock(&lock);
    catch_up(command);
    command->running = running;
    command->seat = sim_seat();
    command->seen = sim_seat_usage(command->seat, 0);
    pthread_mutex_unlock(&lock);
}

static void run_command(struct command *command)
{
    char *script;
    size_t size = 0;
    REQUIRE(asprintf(&script, "export " SHARED_SEAT "=%d; %s", sim_seat(), command->text) > 0);
    set_running(command, true);
    FILE *output = popen(script, "re"); // NOLINT(cert-env33-c): a shell is what is asked for
    REQUIRE(output);
    if (getdelim(&command->output, &size, '\0', output) < 0 && command->output)
        *command->output = '\0';
    command->status = pclose(output);
    command->ended_s = host_ms_since(start_ns) / 1000;
    sim_vacate_seat(sim_seat());
    set_running(command, false);
    free(script);
}

/* Window -1 is the warm-up. */
static void sample(int window)
{
    pthread_mutex_lock(&lock);
    for (struct command *command = commands; command < commands + count; command++) {
        catch_up(command);
        if (window >= 0) {
            command->window_busy_ns[window] = command->unsampled.busy_ns;
            add(&command->measured, command->unsampled);
        }
        command->unsampled = (struct sim_usage){0};
    }
    pthread_mutex_unlock(&lock);
}

static void observe(void)
{
    int64_t warm_ns = start_ns + (int64_t)(warm_up_s * SIM_SECOND);
    for (int window = -1; window < windows; window++) {
        sim_host_work(warm_ns + (window + 1) * window_ns - sim_now_ns());
        sample(window);
    }
}

static void take_part(int index, void *unused)
{
    (void)unused;
    if (index < count)
        run_command(&commands[index]);
    else
        observe();
}

static void print_figures(const char *name, const struct command *command)
{
    double wall_ns = (double)(windows * window_ns);
    printf("%s: duty=%.4f work=%.4f ended_s=%.4f windows:", name,
           (double)command->measured.busy_ns / wall_ns, (double)command->measured.work_ns / wall_ns,
           command->ended_s);
    for (int i = 0; i < windows; i++)
        printf(" %.3f", (double)command->window_busy_ns[i] / (double)window_ns);
    printf("\n");
}

static int report(void)
{
    static struct command all;
    for (int i = 0; i < count; i++) {
        struct command *command = &commands[i];
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        for (char *rest = command->output; rest && *rest;)
            printf("%s> %s\n", name, strsep(&rest, "\n"));
        print_figures(name, command);
        if (command->status)
            fprintf(stderr, "together: '%s' ended with wait status %#x\n", command->text,
                    command->status);

        all.status |= command->status;
        add(&all.measured, command->measured);
        if (command->ended_s > all.ended_s)
            all.ended_s = command->ended_s;
        for (int window = 0; window < windows; window++)
            all.window_busy_ns[window] += command->window_busy_ns[window];
    }
    print_figures("all", &all);
    return all.status ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The clock and the driver choose their memory as they load, so this program has to start anew. */
static void restart_with_shared_memory(char **argv)
{
    char self[PATH_MAX], number[16], *path;
    int descriptor = memfd_create("simulator", 0);
    REQUIRE(descriptor > 0 && ftruncate(descriptor, SHARED_PARTS * SHARED_PART_BYTES) == 0);
    snprintf(number, sizeof number, "%d", descriptor);
    REQUIRE(realpath("/proc/self/exe", self));
    REQUIRE(asprintf(&path, "%s:%s", dirname(strdupa(self)), getenv("PATH") ?: "") > 0);
    REQUIRE(setenv(SHARED_DESCRIPTOR, number, 1) == 0 && setenv("PATH", path, 1) == 0);
    REQUIRE(execv(self, argv) == 0);
}

static bool parse_option(const char *argument, const char *prefix, double *value)
{
    bool matches = strncmp(argument, prefix, strlen(prefix)) == 0;
    if (matches)
        *value = strtod(argument + strlen(prefix), NULL);
    return matches;
}

int main(int argc, char **argv)
{
    bool virtual_time_is_preloaded = sim_seat() >= 0;
    REQUIRE(virtual_time_is_preloaded);
    if (!getenv(SHARED_DESCRIPTOR))
        restart_with_shared_memory(argv);
    for (int i = 1; i < argc; i++) {
        if (parse_option(argv[i], "warm_up_s=", &warm_up_s) ||
            parse_option(argv[i], "seconds=", &seconds) ||
            parse_option(argv[i], "window_ms=", &window_ms))
            continue;
        REQUIRE(count < MAX_COMMANDS);
        commands[count++].text = argv[i];
    }
    window_ns = (int64_t)(window_ms * SIM_MS);
    REQUIRE(window_ns > 0);
    windows = (int)((seconds * SIM_SECOND + 1) / (double)window_ns);
    REQUIRE(windows > 0 && windows <= SIM_MAX_WINDOWS);

    start_ns = sim_now_ns();
    sim_run_threads(count + 1, take_part, NULL);
    return report();
}
