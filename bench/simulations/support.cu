#include "bench/simulations/simulation.cuh"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

void check(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
    exit(1);
}

float *new_random_floats(size_t count)
{
    std::vector<float> values(count);
    uint32_t state = 1;

    for (float &value : values) {
        state = state * 1664525u + 1013904223u;
        value = (float)(state >> 8) / (1 << 24);
    }
    float *floats;
    CHECK(cudaMalloc(&floats, count * sizeof *floats));
    CHECK(cudaMemcpy(floats, values.data(), count * sizeof *floats, cudaMemcpyHostToDevice));
    return floats;
}

void *new_zeros(size_t bytes)
{
    void *zeros;

    CHECK(cudaMalloc(&zeros, bytes));
    CHECK(cudaMemset(zeros, 0, bytes));
    return zeros;
}
