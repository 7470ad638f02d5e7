"""A JAX load."""

import jax
import jax.numpy as jnp
import numpy as np

from bench.loads import Job

WIDTH = 4096


def _layers(hidden: jax.Array, weight: jax.Array) -> jax.Array:
    for _ in range(4):
        hidden = jnp.tanh(hidden @ weight)
    return hidden


def mlp() -> Job:
    noise = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), dtype=np.float32)
    weight = jax.device_put((noise / WIDTH**0.5).astype(jnp.bfloat16))
    forward = jax.jit(_layers)

    def step() -> jax.Array:
        hidden = weight
        for _ in range(16):
            hidden = forward(hidden, weight)
        return hidden.block_until_ready()

    return Job(step, lambda: np.asarray(step()).tobytes())


LOADS = {"mlp": mlp}
