"""A CuPy load."""

import cupy
import numpy as np

from bench.loads import Job


def fft() -> Job:
    noise = np.random.default_rng(0).random((4096, 2 * 4096), dtype=np.float32)
    image = cupy.asarray(noise.view(np.complex64))

    def step() -> cupy.ndarray:
        for _ in range(80):
            spectrum = cupy.fft.fft2(image)
        cupy.cuda.get_current_stream().synchronize()
        return spectrum

    # Every frequency depends on every input, so a few rows stand for the whole.
    return Job(step, lambda: bytes(step()[:256].get().tobytes()))


LOADS = {"fft": fft}
