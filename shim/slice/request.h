/* Reads the program's launch: whether its form can be cut, and its parameters. Pure. */
#ifndef SHIM_SLICE_REQUEST_H
#define SHIM_SLICE_REQUEST_H

#include "shim/slice/launcher.h"
#include "shim/slice/rewrite.h"

/* Counts the blocks. A launch that the driver would refuse is refused too, so that it is the driver
 * that says so. */
enum refusal_kind request_check(const struct request *request, uint64_t *blocks);

/* Pointers to the twin's parameters, for the caller to free; NULL if they cannot be told. They are
 * copies, as the kernel may overwrite the program's own before its last piece is launched. */
void **request_values(const struct request *request, const struct rewritten *rewritten,
                      struct twin_piece *piece);

#endif
