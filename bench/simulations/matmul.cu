/* The textbook tiled matrix product, on a 2-D grid. */
#include "bench/simulations/simulation.cuh"

#include <cmath>

enum { TILE = 32, UNIT_TILES = 224 };

static unsigned tiles;
static float *matrix, *product;

__global__ void multiply(const float *left, const float *right, float *out, size_t side)
{
    __shared__ float left_tile[TILE][TILE], right_tile[TILE][TILE];
    size_t row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
    float sum = 0;

    for (size_t first = 0; first < side; first += TILE) {
        left_tile[threadIdx.y][threadIdx.x] = left[row * side + first + threadIdx.x];
        right_tile[threadIdx.y][threadIdx.x] = right[(first + threadIdx.y) * side + column];
        __syncthreads();
        for (int i = 0; i < TILE; i++)
            sum += left_tile[threadIdx.y][i] * right_tile[i][threadIdx.x];
        __syncthreads();
    }
    out[row * side + column] += sum;
}

static device_bytes prepare(double work)
{
    tiles = (unsigned)ceil(UNIT_TILES * cbrt(work));
    size_t count = (size_t)tiles * TILE * tiles * TILE;

    matrix = new_random_floats(count);
    product = (float *)new_zeros(count * sizeof *product);
    return {product, count * sizeof *product};
}

static void launch(unsigned)
{
    multiply<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(matrix, matrix, product, tiles * TILE);
}

const simulation matmul = {"matmul", prepare, launch, nullptr};
