"""What the scripts beside this one share."""

import numpy as np

GENERATOR = np.random.default_rng(0)


def normal(*shape):
    return GENERATOR.standard_normal(shape, np.float32)


def require_close(name, on_gpu, on_cpu):
    error = np.abs(on_gpu - on_cpu).max() / np.abs(on_cpu).max()
    assert error < 1e-4, f"{name} is off by {error:.1e} of its largest value"
    print(name, "agrees", flush=True)
