/* Gravity between all pairs of bodies: a few waves of very long blocks. */
#include "bench/simulations/simulation.cuh"

#include <cmath>

enum { TILE = 256, UNIT_TILES = 2000 };

static int tiles;
static float4 *bodies;
static float3 *velocities;

__global__ void attract(const float4 *all, float3 *velocity, float time_step)
{
    __shared__ float4 tile[TILE];
    unsigned index = blockIdx.x * TILE + threadIdx.x;
    float4 self = all[index];
    float3 pull = {0, 0, 0};

    for (unsigned t = 0; t < gridDim.x; t++) {
        tile[threadIdx.x] = all[t * TILE + threadIdx.x];
        __syncthreads();
#pragma unroll 8
        for (int i = 0; i < TILE; i++) {
            float x = tile[i].x - self.x, y = tile[i].y - self.y, z = tile[i].z - self.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 1e-4f);
            float strength = tile[i].w * inverse * inverse * inverse;
            pull = {pull.x + x * strength, pull.y + y * strength, pull.z + z * strength};
        }
        __syncthreads();
    }
    velocity[index].x += time_step * pull.x;
    velocity[index].y += time_step * pull.y;
    velocity[index].z += time_step * pull.z;
}

static device_bytes prepare(double work)
{
    tiles = (int)ceil(UNIT_TILES * sqrt(work));
    size_t count = (size_t)tiles * TILE;

    bodies = (float4 *)new_random_floats(4 * count);
    velocities = (float3 *)new_zeros(count * sizeof *velocities);
    return {velocities, count * sizeof *velocities};
}

static void launch(unsigned round)
{
    attract<<<tiles, TILE>>>(bodies, velocities, 1e-3f * (round + 1));
}

const simulation nbody = {"nbody", prepare, launch, nullptr};
