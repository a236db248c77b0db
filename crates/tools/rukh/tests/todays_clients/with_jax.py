"""Holds JAX's ROCm plugin against its CPU device."""

import jax
import jax.numpy as jnp
import numpy as np
from compare import normal, require_close


def loss(weights, inputs):
    return -jax.nn.log_softmax(jax.nn.relu(inputs @ weights[0]) @ weights[1])[:, 0].mean()


CASES = {
    "softmax": (jax.nn.softmax, normal(64, 781)),
    "gradient": (lambda *given: jax.grad(loss)(*given)[0], [normal(96, 64) / 9, normal(64, 10) / 8], normal(32, 96)),
    "sort": (jnp.sort, normal(1 << 12)),
    "convolution": (
        lambda images, filters: jax.nn.relu(jax.lax.conv(images, filters, (1, 1), "SAME")),
        normal(2, 8, 16, 16),
        normal(8, 8, 3, 3),
    ),
    "fft": (jnp.fft.fft2, normal(32, 32)),
    "solve": (jnp.linalg.solve, normal(32, 32) + 9 * np.eye(32, dtype=np.float32), normal(32)),
}

for name, (function, *arguments) in CASES.items():
    on_gpu, on_cpu = (jax.jit(function)(*jax.device_put(arguments, jax.devices(kind)[0])) for kind in ("gpu", "cpu"))
    require_close(name, np.asarray(on_gpu), np.asarray(on_cpu))
