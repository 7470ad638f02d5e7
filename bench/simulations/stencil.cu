/* A wide 3-D stencil on a 3-D grid, whose __constant__ coefficients change at each launch. */
#include "bench/simulations/simulation.cuh"

#include <cmath>

enum { TAPS = 21, SIDE = 512, PADDED = SIDE + TAPS - 1, UNIT_DEPTH = 160 };
enum { BLOCK_X = 32, BLOCK_Y = 4, BLOCK_Z = 2 };

__constant__ float coefficients[TAPS * TAPS * TAPS];

static unsigned layers;
static float *field, *result;

__global__ void convolve(const float *in, float *out)
{
    size_t x = blockIdx.x * BLOCK_X + threadIdx.x;
    size_t y = blockIdx.y * BLOCK_Y + threadIdx.y;
    size_t z = blockIdx.z * BLOCK_Z + threadIdx.z;
    float sum = 0;

    for (int k = 0; k < TAPS; k++) {
#pragma unroll 1
        for (int j = 0; j < TAPS; j++) {
            const float *row = in + ((z + k) * PADDED + y + j) * PADDED + x;
            for (int i = 0; i < TAPS; i++)
                sum += coefficients[(k * TAPS + j) * TAPS + i] * row[i];
        }
    }
    out[(z * SIDE + y) * SIDE + x] += sum;
}

static device_bytes prepare(double work)
{
    layers = (unsigned)ceil(UNIT_DEPTH * work / BLOCK_Z);
    size_t depth = (size_t)layers * BLOCK_Z, bytes = depth * SIDE * SIDE * sizeof *result;

    field = new_random_floats((depth + TAPS - 1) * PADDED * PADDED);
    result = (float *)new_zeros(bytes);
    return {result, bytes};
}

static void launch(unsigned round)
{
    static float values[TAPS * TAPS * TAPS];
    dim3 grid(SIDE / BLOCK_X, SIDE / BLOCK_Y, layers), block(BLOCK_X, BLOCK_Y, BLOCK_Z);

    for (int i = 0; i < TAPS * TAPS * TAPS; i++)
        values[i] = 1.0f / (1 + round + i % 97);
    CHECK(cudaMemcpyToSymbolAsync(coefficients, values, sizeof values));
    convolve<<<grid, block>>>(field, result);
}

const simulation stencil = {"stencil", prepare, launch, nullptr};
