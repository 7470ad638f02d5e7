/* An off-screen OpenGL frame whose cost is set by a loop count. For the main thread alone.
 * A failure ends the process, with the reason on stderr. */
#ifndef BENCH_SCENE_H
#define BENCH_SCENE_H

#include <stdbool.h>

/* Opens NVIDIA's EGL device or, to try the program out without a GPU, a software one. */
void scene_open(bool software);

/* Returns when the frame is finished. */
void scene_draw(int loops);

#endif
