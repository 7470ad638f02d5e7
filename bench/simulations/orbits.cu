/* A histogram of where the logistic map's orbits end: any number of short blocks of equal work, in
 * a fixed amount of memory, so that one launch can run for minutes. */
#include "bench/simulations/simulation.cuh"

#include <cmath>

enum { THREADS = 256, STEPS = 12288, UNIT_BLOCKS = 528000, BINS = 1 << 16, REPORT_EVERY = 1024 };

static unsigned blocks, *histogram;
static volatile unsigned *latest_block; /* mapped, so that it can be read during the launch */

__global__ void iterate(unsigned *bins, volatile unsigned *latest)
{
    float x = (threadIdx.x + 1.0f) / (THREADS + 2), rate = 3.9f + 0.09f * blockIdx.x / gridDim.x;

#pragma unroll 64
    for (int i = 0; i < STEPS; i++)
        x = rate * fmaf(-x, x, x);
    atomicAdd(&bins[(unsigned)(x * BINS) % BINS], 1);
    if (threadIdx.x == 0 && blockIdx.x % REPORT_EVERY == 0)
        *latest = blockIdx.x;
}

static device_bytes prepare(double work)
{
    blocks = (unsigned)ceil(UNIT_BLOCKS * work);
    histogram = (unsigned *)new_zeros(BINS * sizeof *histogram);
    CHECK(cudaHostAlloc((void **)&latest_block, sizeof *latest_block, cudaHostAllocMapped));
    *latest_block = 0;
    return {histogram, BINS * sizeof *histogram};
}

static void launch(unsigned)
{
    iterate<<<blocks, THREADS>>>(histogram, latest_block);
}

static double progress()
{
    return (double)*latest_block / blocks;
}

const simulation orbits = {"orbits", prepare, launch, progress};
