/* Makes the PTX of a kernel's twin. Pure text. Any thread may call.
 *
 * The twin has the kernel's name and parameters, then one more: a struct twin_piece. It is launched
 * as a 1-D grid, whose block i behaves as block `first_block + i` of the true grid, counting along
 * x, then y, then z. It uses the original's __device__ variables where they lie. It has its own
 * __constant__ variables, which the caller must fill from the original's before each launch. */
#ifndef SHIM_SLICE_REWRITE_H
#define SHIM_SLICE_REWRITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/slice/refusal.h"

struct twin_piece {
    uint64_t first_block;
    uint32_t grid_x, grid_y, grid_z;
    uint32_t unused;
};

/* Finds a variable of the original module; false if the driver does not know it. */
typedef bool rewrite_locate(void *data, const char *name, uint64_t *address, size_t *size);

struct rewritten_constant {
    char *name;
    uint64_t address; /* in the original */
    size_t size;
};

struct rewritten {
    char *ptx;
    size_t parameter_count;    /* the original's */
    size_t *parameter_offsets; /* of each in a packed buffer, then the end of the last */
    size_t *parameter_sizes;
    size_t constant_count;
    struct rewritten_constant *constants;
};

/* On success the caller frees the result with rewrite_free(). The text is not trusted. */
bool rewrite_kernel(const char *ptx, const char *kernel, rewrite_locate *locate, void *data,
                    struct rewritten *result, struct refusal *refusal);
void rewrite_free(struct rewritten *rewritten);

#endif
