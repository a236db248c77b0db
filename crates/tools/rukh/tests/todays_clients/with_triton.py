"""Holds Triton's AMD back end against NumPy. A small driver stands in for PyTorch, which Triton asks for the device."""

import ctypes

import numpy as np
import triton
import triton.language as tl
from compare import normal, require_close
from triton.backends.amd import driver

HIP = ctypes.CDLL("libamdhip64.so")
SIZE = 32


class Driver(driver.HIPDriver):
    def __init__(self):
        self.utils = driver.HIPUtils()
        self.launcher_cls = driver.HIPLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device=0: 0


class Matrix:
    """In managed memory, which NumPy can read too."""

    dtype = "float32"

    def __init__(self, values):
        pointer = ctypes.POINTER(ctypes.c_float)()
        assert HIP.hipMallocManaged(ctypes.byref(pointer), ctypes.c_size_t(values.nbytes), 1) == 0
        self.values = np.ctypeslib.as_array(pointer, values.shape)
        self.values[:] = values

    def data_ptr(self):
        return self.values.ctypes.data


@triton.jit
def attention(queries, keys, result, size: tl.constexpr):
    cells = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    weights = tl.exp(tl.dot(tl.load(queries + cells), tl.load(keys + cells)))
    tl.store(result + cells, weights / tl.sum(weights, axis=1)[:, None])


triton.runtime.driver.set_active(Driver())
queries, keys, result = (Matrix(normal(SIZE, SIZE) / 2) for _ in range(3))
attention[(1,)](queries, keys, result, SIZE)
assert HIP.hipDeviceSynchronize() == 0
expected = np.exp(queries.values @ keys.values)
require_close("attention", result.values, expected / expected.sum(axis=1, keepdims=True))
