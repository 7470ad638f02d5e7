/* The report at exit, for GPUTHROTTLE_LOG=summary. It calls no CUDA, which may be gone by then. */
#ifndef SHIM_SUMMARY_H
#define SHIM_SUMMARY_H

#include "shim/units.h"

/* Three frames of a 60 Hz display: a stall that people notice. */
#define SUMMARY_SMOOTH_KERNEL_NS (50 * MS)

struct gpu;

/* Needs the GPU's lock. */
void summary_print(struct gpu *gpu);

#endif
