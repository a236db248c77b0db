#!/usr/bin/env python3
"""Times sgemm and dgemm in rukh's rocBLAS and in OpenBLAS, through NumPy. Above 1, rukh leads."""

import argparse
import ctypes
import importlib
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import peers

ITERATIONS = 20
NOT_TRANSPOSED = 111


def best_ms(multiply: Callable[[], object]) -> float:
    times = []
    for _ in range(ITERATIONS):
        start = time.perf_counter()
        multiply()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def rocblas_ms(routine: str, matrices: list[Any]) -> float:
    a, b, c = matrices
    hip, rocblas, handle = ctypes.CDLL("libamdhip64.so.5"), ctypes.CDLL("librocblas.so"), ctypes.c_void_p()
    statuses = [rocblas.rocblas_create_handle(ctypes.byref(handle))]
    size, on_device = ctypes.c_size_t(a.nbytes), [ctypes.c_void_p() for _ in range(3)]
    for pointer, matrix in zip(on_device, matrices, strict=True):
        statuses += [hip.hipMalloc(ctypes.byref(pointer), size), hip.hipMemcpyHtoD(pointer, matrix.ctypes, size)]
    one, zero = (ctypes.byref((ctypes.c_float if routine == "sgemm" else ctypes.c_double)(value)) for value in (1, 0))
    n, gemm = len(a), getattr(rocblas, f"rocblas_{routine}")
    # NumPy's matrices lie row by row, so the factors change places.
    arguments = (handle, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n, one, on_device[1], n, on_device[0], n, zero)
    milliseconds = best_ms(lambda: statuses.extend([gemm(*arguments, on_device[2], n), hip.hipDeviceSynchronize()]))
    if any(statuses) or hip.hipMemcpyDtoH(c.ctypes, on_device[2], size) or not abs(c / (a @ b) - 1).max() < 1e-5:
        sys.exit(f"rocblas_{routine} failed")
    return milliseconds


def contend(name: str, routine: str, size: int) -> float:
    numpy = importlib.import_module("numpy")
    a, b, c = (numpy.random.rand(size, size).astype("f4" if routine == "sgemm" else "f8") for _ in range(3))
    time.sleep(0.5)  # OpenBLAS's threads spin for a while after they start.
    return rocblas_ms(routine, [a, b, c]) if name == "rukh" else best_ms(lambda: numpy.matmul(a, b, out=c))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rukh", default="target/release/rukh run", help="launcher")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--contend", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    peers.restart_in("openblas", "numpy", "libblas=*=*openblas")
    if options.contend:
        print(contend(options.contend[0], options.contend[1], options.size))
        return

    # OpenBLAS falls back on AVX2 for a CPU that it does not know.
    if " avx512vl" in Path("/proc/cpuinfo").read_text():
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")

    def in_own_process(name: str, routine: str) -> float:
        launcher = shlex.split(options.rukh) if name == "rukh" else []
        command = [sys.executable, __file__, "--size", str(options.size), "--contend", name, routine]
        return float(subprocess.check_output([*launcher, *command]))

    rows = [
        (routine, partial(in_own_process, "peer", routine), partial(in_own_process, "rukh", routine))
        for routine in ("sgemm", "dgemm")
    ]
    peers.compare("openblas", rows, options.rounds)


if __name__ == "__main__":
    main()
