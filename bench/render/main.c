/* A headless renderer with a fixed cost for each frame, which stands in for a game or a viewport.
 * It is a worker, as bench/worker.py describes, with these requests:
 *
 *     prepare gpu|software                         open that device and calibrate, on an idle GPU
 *     render PERIOD_NS COST_NS VARIATION SPAN_NS   gives "steps_ns", a frame's submission and end
 *
 * Costs are spread evenly over COST_NS * (1 ± VARIATION), in the same order each time. */
#include "bench/loads/protocol.h"
#include "bench/render/scene.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 15, MAX_LOOPS = 1 << 24 };
enum { LONG_FRAME_NS = 8000000, WARM_UP_NS = 300000000 };

/* A GPU that fails to switch between graphics and compute stands still for seconds, for everyone
 * on it. That is not worth provoking twice. */
enum { STALL_NS = 2000000000 };
static bool stalled;

/* A frame takes empty_ns + loops * loop_ns. */
static double empty_ns, loop_ns;

static int64_t time_frame(int loops)
{
    int64_t start_ns = protocol_now_ns();

    scene_draw(loops);
    return protocol_now_ns() - start_ns;
}

/* Whatever disturbs a frame lengthens it, so the shortest is the truest. */
static double shortest_frame_ns(int loops, int samples)
{
    double shortest = INFINITY;

    for (int i = 0; i < samples; i++)
        shortest = fmin(shortest, (double)time_frame(loops));
    return shortest;
}

static void calibrate(void)
{
    int loops = 16;

    while (loops < MAX_LOOPS && shortest_frame_ns(loops, 3) < LONG_FRAME_NS)
        loops *= 2;
    /* An idle GPU takes a while to raise its clock. */
    for (int64_t spent_ns = 0; spent_ns < WARM_UP_NS;)
        spent_ns += time_frame(loops);
    empty_ns = shortest_frame_ns(0, SAMPLES);
    loop_ns = (shortest_frame_ns(loops, SAMPLES) - empty_ns) / loops;
    fprintf(stderr, "renderer: a frame takes %.0f ns and %.1f ns a loop\n", empty_ns, loop_ns);
}

static void prepare(bool software)
{
    scene_open(software);
    calibrate();
    if (loop_ns * MAX_LOOPS < LONG_FRAME_NS)
        protocol_reply("the shader's loop does not lengthen a frame");
    else
        puts("{\"checksum\": null}");
}

static void render(int64_t period_ns, double cost_ns, double variation, int64_t span_ns)
{
    unsigned short seed[3] = {1, 2, 3};
    int64_t first_ns = protocol_now_ns();

    if (period_ns <= 0 || cost_ns * (1 - variation) < empty_ns) {
        protocol_reply("the period must be positive, and the cost above an empty frame's");
        return;
    }
    for (int64_t tick_ns = 0; tick_ns < span_ns && !stalled;) {
        double frame_ns = cost_ns * (1 + variation * (2 * erand48(seed) - 1));

        protocol_sleep_until(first_ns + tick_ns);
        int64_t start_ns = protocol_now_ns();
        int64_t end_ns = start_ns + time_frame((int)lround((frame_ns - empty_ns) / loop_ns));
        protocol_note_step(start_ns, end_ns);
        stalled = end_ns - start_ns > STALL_NS;
        /* As with vertical sync, a late frame forfeits the ticks that it overran. */
        tick_ns = ((end_ns - first_ns) / period_ns + 1) * period_ns;
    }
    if (stalled)
        protocol_reply("the GPU stalled for seconds in a frame, so no more are drawn; see dmesg");
    else
        protocol_reply_with_steps();
}

static void serve(char **words, int count)
{
    bool prepared = loop_ns > 0;

    if (!prepared && count == 2 && !strcmp(words[0], "prepare"))
        prepare(!strcmp(words[1], "software"));
    else if (prepared && count == 5 && !strcmp(words[0], "render"))
        render(strtoll(words[1], NULL, 10), strtod(words[2], NULL), strtod(words[3], NULL),
               strtoll(words[4], NULL, 10));
    else
        protocol_reply("unknown request, or one out of order");
}

int main(void)
{
    protocol_serve(serve);
    return 0;
}
