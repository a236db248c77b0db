#!/usr/bin/env python3
"""Times rukh's rocBLAS and rocSOLVER beside OpenBLAS, through their C functions. Above 1, rukh leads.

A time is that of one call and the wait for it, at best. The two sides' results must agree.
"""

import argparse
import ctypes
import importlib
import json
import math
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

import peers
from routines import ROUTINES, Array, Call, Case, Letter, Matrix, OnlyFor, Scalar, cases

Pointer = ctypes.c_void_p

SECONDS_FOR_A_CASE = 0.1
FEWEST_CALLS = 3

# rocBLAS's numbers for BLAS's letters, by the kind of argument.
ENUMERATIONS = {
    "operation": {"N": 111, "T": 112},
    "fill": {"U": 121, "L": 122},
    "diagonal": {"N": 131},
    "side": {"L": 141},
    "singular": {"S": 192},
    "eigen": {"V": 211},
}


def pointer_to(array: Array) -> Pointer:
    """It keeps the array alive."""
    pointer: Pointer = array.ctypes.data_as(Pointer)
    return pointer


def scalar(numpy: ModuleType, argument: Scalar) -> Pointer:
    return pointer_to(numpy.array(argument.value, argument.dtype))


class OpenBlas:
    """Calls the Fortran functions, which take all their arguments by reference."""

    def __init__(self, numpy: ModuleType) -> None:
        self.numpy = numpy
        self.library = ctypes.CDLL(f"{sys.prefix}/lib/libopenblas.so.0")
        # Its threads spin for a while after they start.
        time.sleep(0.3)

    def place(self, array: Array) -> Pointer:
        return pointer_to(array.copy("F"))

    def copy(self, to: Pointer, source: Pointer, size: int) -> None:
        ctypes.memmove(to, source, size)

    def free(self, _: Pointer) -> None:
        """NumPy frees the memory with its pointer."""

    def bind(self, call: Call, pointers: dict[int, Pointer]) -> Callable[[], object]:
        def convert(argument: object) -> Iterator[object]:
            match argument:
                case OnlyFor("peer", inner):
                    yield from convert(inner)
                case Letter(_, letter):
                    yield letter.encode()
                case int():
                    yield ctypes.byref(ctypes.c_int(argument))
                case Scalar():
                    yield scalar(self.numpy, argument)
                case Matrix():
                    yield pointers[id(argument)]

        return partial(getattr(self.library, f"{call.peer}_"), *(raw for it in call.arguments for raw in convert(it)))


class Rukh:
    def __init__(self, numpy: ModuleType) -> None:
        self.numpy = numpy
        self.hip = ctypes.CDLL("libamdhip64.so.7")
        self.libraries = {name: ctypes.CDLL(f"lib{name}.so") for name in ("rocblas", "rocsolver")}
        self.handle = ctypes.c_void_p()
        self.check(self.libraries["rocblas"].rocblas_create_handle(ctypes.byref(self.handle)))

    @staticmethod
    def check(status: int) -> None:
        if status:
            sys.exit(f"a call failed with status {status}")

    def place(self, array: Array) -> Pointer:
        pointer = ctypes.c_void_p()
        self.check(self.hip.hipMalloc(ctypes.byref(pointer), ctypes.c_size_t(array.nbytes)))
        self.copy(pointer, pointer_to(array), array.nbytes)
        return pointer

    def copy(self, to: Pointer, source: Pointer, size: int) -> None:
        any_direction = 4
        self.check(self.hip.hipMemcpy(to, source, ctypes.c_size_t(size), any_direction))
        self.check(self.hip.hipDeviceSynchronize())

    def free(self, pointer: Pointer) -> None:
        self.check(self.hip.hipFree(pointer))

    def bind(self, call: Call, pointers: dict[int, Pointer]) -> Callable[[], object]:
        def convert(argument: object) -> Iterator[object]:
            match argument:
                case OnlyFor("rukh", inner):
                    yield from convert(inner)
                case Letter(kind, letter):
                    yield ctypes.c_int(ENUMERATIONS[kind][letter])
                case int():
                    yield ctypes.c_int(argument)
                case Scalar():
                    yield scalar(self.numpy, argument)
                case Matrix():
                    yield pointers[id(argument)]

        function = getattr(self.libraries[call.rukh.split("_")[0]], call.rukh)
        start = partial(function, self.handle, *(raw for it in call.arguments for raw in convert(it)))
        wait = self.hip.hipDeviceSynchronize
        return lambda: (start() or wait()) and sys.exit(f"{call.rukh} failed")


def measure(numpy: ModuleType, side: OpenBlas | Rukh, case: Case) -> tuple[float, float]:
    """The milliseconds, and the norm of the result."""
    call = ROUTINES[case.routine](case, isinstance(side, Rukh))
    arguments = [it.argument if isinstance(it, OnlyFor) else it for it in call.arguments]
    matrices = {id(it): it for it in arguments if isinstance(it, Matrix)}
    arrays = {key: matrix.values(numpy) for key, matrix in matrices.items()}
    pointers = {key: side.place(array) for key, array in arrays.items()}
    run = side.bind(call, pointers)

    best = math.inf
    end = time.perf_counter() + SECONDS_FOR_A_CASE
    calls = 0
    while calls < FEWEST_CALLS or time.perf_counter() < end:
        if call.spoilt:
            original = arrays[id(call.spoilt)]
            side.copy(pointers[id(call.spoilt)], pointer_to(original), original.nbytes)
        start = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - start)
        calls += 1

    result = arrays[id(call.result)]
    side.copy(pointer_to(result), pointers[id(call.result)], result.nbytes)
    for pointer in pointers.values():
        side.free(pointer)
    return best * 1e3, math.sqrt((abs(call.result.numbers(numpy, result)).astype("f8") ** 2).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rukh", default="target/release/rukh run", help="launcher")
    parser.add_argument("--only", default="", help="a regular expression that a row's label must match")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes; tune with another than 1")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--contend", help=argparse.SUPPRESS)
    options = parser.parse_args()
    peers.restart_in("openblas", "numpy", "libblas=*=*openblas")
    chosen = [case for case in cases(options.scale) if re.search(options.only, case.label)]
    if options.contend:
        numpy = importlib.import_module("numpy")
        side = Rukh(numpy) if options.contend == "rukh" else OpenBlas(numpy)
        print(json.dumps([measure(numpy, side, case) for case in chosen]))
        return

    # OpenBLAS falls back on AVX2 for a CPU that it does not know.
    if " avx512vl" in Path("/proc/cpuinfo").read_text():
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")

    def in_own_process(name: str) -> list[list[float]]:
        launcher = ["env", "OPENBLAS_NUM_THREADS=1", *shlex.split(options.rukh)] if name == "rukh" else []
        output = subprocess.check_output([*launcher, sys.executable, *sys.argv, "--contend", name])
        return list(json.loads(output))

    rounds = [zip(in_own_process("peer"), in_own_process("rukh"), strict=True) for _ in range(options.rounds)]
    rows = []
    for case, *pairs in zip(chosen, *rounds, strict=True):
        peer, ours = map(min, zip(*pairs, strict=True))
        if not math.isclose(peer[1], ours[1], rel_tol=2e-3):
            sys.exit(f"the results of {case.label} differ: their norms are {peer[1]} and {ours[1]}")
        rows.append((case.label, partial(float, peer[0]), partial(float, ours[0])))
    peers.compare("openblas", rows, 1)


if __name__ == "__main__":
    main()
