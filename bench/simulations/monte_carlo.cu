/* Estimates pi with cuRAND's device API, counting in a __device__ variable. */
#include "bench/simulations/simulation.cuh"

#include <cmath>
#include <curand_kernel.h>

enum { THREADS = 256, DARTS = 1024, UNIT_BLOCKS = 170000 };

__device__ unsigned long long hits;

static unsigned blocks;

__global__ void throw_darts(unsigned long long seed)
{
    __shared__ unsigned block_hits;
    curandState random;
    unsigned inside = 0;

    if (threadIdx.x == 0)
        block_hits = 0;
    __syncthreads();
    curand_init(seed + blockIdx.x, threadIdx.x, 0, &random);
    for (int i = 0; i < DARTS; i++) {
        float x = curand_uniform(&random), y = curand_uniform(&random);
        inside += x * x + y * y <= 1;
    }
    atomicAdd(&block_hits, inside);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(&hits, block_hits);
}

static device_bytes prepare(double work)
{
    void *address;

    blocks = (unsigned)ceil(UNIT_BLOCKS * work);
    CHECK(cudaGetSymbolAddress(&address, hits));
    return {address, sizeof hits};
}

static void launch(unsigned round)
{
    throw_darts<<<blocks, THREADS>>>((unsigned long long)round * blocks);
}

const simulation monte_carlo = {"monte-carlo", prepare, launch, nullptr};
