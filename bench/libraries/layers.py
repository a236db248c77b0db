#!/usr/bin/env python3
"""Times batch normalisation, pooling and softmax in rukh's MIOpen and in PyTorch on the CPU. Above 1, rukh leads."""

import argparse
import ctypes
import importlib
import json
import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_double, c_float, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from functools import partial

import peers

ITERATIONS = 10
FLOAT = 1
SPATIAL = 1
PASSES = ("forward", "backward")


@dataclass
class Layer:
    kind: str
    lens: tuple[int, ...]
    is_channels_last: bool = False
    # A pooling's window, stride and padding.
    window: tuple[int, int, int] = (1, 1, 0)


LAYERS = {
    "norm-112": Layer("norm", (8, 32, 112, 112)),
    "norm-28": Layer("norm", (8, 192, 28, 28)),
    "norm-7": Layer("norm", (8, 960, 7, 7)),
    "norm-nhwc": Layer("norm", (8, 144, 56, 56), True),
    "max-3x3": Layer("max", (8, 64, 112, 112), window=(3, 2, 1)),
    "max-2x2": Layer("max", (8, 256, 28, 28), window=(2, 2, 0)),
    "max-nhwc": Layer("max", (8, 64, 112, 112), True, (3, 2, 1)),
    "mean-3x3": Layer("mean", (8, 192, 35, 35), window=(3, 1, 1)),
    "mean-all": Layer("mean", (8, 2048, 7, 7), window=(7, 1, 0)),
    "soft-1000": Layer("softmax", (256, 1000, 1, 1)),
    "soft-128": Layer("softmax", (12288, 128, 1, 1)),
    "soft-image": Layer("softmax", (4, 21, 128, 128)),
    "log-32000": Layer("log_softmax", (64, 32000, 1, 1)),
}

Passes = tuple[Callable[[], object], Callable[[], object]]


def torch_passes(layer: Layer) -> Passes:
    torch = importlib.import_module("torch")
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    aten = torch.ops.aten
    x = torch.randn(layer.lens)
    x = x.contiguous(memory_format=torch.channels_last) if layer.is_channels_last else x
    window = [[size, size] for size in layer.window]
    if layer.kind == "norm":
        scale, bias, mean, variance = (torch.rand(layer.lens[1]) for _ in range(4))
        forward = partial(aten.native_batch_norm, x, scale, bias, mean, variance, True, 0.1, 1e-5)
        y, *saved = forward()
        backward = partial(aten.native_batch_norm_backward, y, x, scale, mean, variance, *saved, True, 1e-5, [True] * 3)
    elif layer.kind == "max":
        forward = partial(aten.max_pool2d_with_indices, x, *window)
        y, indices = forward()
        backward = partial(aten.max_pool2d_with_indices_backward, y, x, *window, [1, 1], False, indices)
    elif layer.kind == "mean":
        forward = partial(aten.avg_pool2d, x, *window)
        backward = partial(aten.avg_pool2d_backward, forward(), x, *window, False, True, None)
    else:
        # With its axis last, PyTorch takes its quickest path.
        x = x.squeeze()
        forward = partial(getattr(aten, f"_{layer.kind}"), x, 1, False)
        backward = partial(getattr(aten, f"_{layer.kind}_backward_data"), x, forward(), 1, torch.float32)
    return forward, backward


class Miopen:
    def __init__(self) -> None:
        self.hip = ctypes.CDLL("libamdhip64.so.6")
        self.library = ctypes.CDLL("libMIOpen.so.1")
        self.handle = self.create("")
        self.random = importlib.import_module("numpy").random.default_rng(0)
        time.sleep(0.5)  # The threads of NumPy's BLAS spin for a while after they start.

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"miopen{name}")(*arguments):
            sys.exit(f"miopen{name} failed")

    def run(self, name: str, *arguments: object) -> None:
        self.call(name, self.handle, *arguments)

    def create(self, kind: str) -> c_void_p:
        made = c_void_p()
        self.call(f"Create{kind}", byref(made))
        return made

    def tensor(self, lens: tuple[int, ...], is_channels_last: bool = False) -> tuple[c_void_p, c_void_p]:
        """Its descriptor, and the address of random numbers."""
        descriptor = self.create("TensorDescriptor")
        self.call("SetNdTensorDescriptorWithLayout", descriptor, FLOAT, is_channels_last, (c_int * 4)(*lens), 4)
        values = self.random.standard_normal(math.prod(lens), "f4")
        address = c_void_p()
        self.hip.hipMalloc(byref(address), c_size_t(values.nbytes))
        self.hip.hipMemcpyHtoD(address, values.ctypes, c_size_t(values.nbytes))
        return descriptor, address

    def passes(self, layer: Layer) -> Passes:
        size, stride, pad = layer.window
        pooled = (*layer.lens[:2], *((side + 2 * pad - size) // stride + 1 for side in layer.lens[2:]))
        x, dx, y, dy = (self.tensor(lens, layer.is_channels_last) for lens in (layer.lens, layer.lens, pooled, pooled))
        one = byref(c_float(1))
        zero = byref(c_float(0))
        if layer.kind == "norm":
            descriptor, scale = self.tensor((1, layer.lens[1], 1, 1))
            bias, *others = (self.tensor((1, layer.lens[1], 1, 1))[1] for _ in range(7))
            saved = (c_double(1e-5), *others[:2])
            forward = (SPATIAL, one, zero, *x, *y, descriptor, scale, bias, c_double(0.1), *others[2:4], *saved)
            backward = (SPATIAL, one, zero, one, zero, *x, *dy, *dx, descriptor, scale, *others[4:], *saved)
            return (
                partial(self.run, "BatchNormalizationForwardTraining", *forward),
                partial(self.run, "BatchNormalizationBackward", *backward),
            )
        if layer.kind in ("max", "mean"):
            pooling = self.create("PoolingDescriptor")
            mode = 0 if layer.kind == "max" else 2
            self.call("Set2dPoolingDescriptor", pooling, mode, size, size, pad, pad, stride, stride)
            indices = self.tensor(pooled)[1]
            room = c_size_t(math.prod(pooled))
            return (
                partial(self.run, "PoolingForward", pooling, one, *x, zero, *y, True, indices, room),
                partial(self.run, "PoolingBackward", pooling, one, *y, *dy, *x, zero, *dx, indices),
            )
        algorithm = 1 if layer.kind == "softmax" else 2
        return (
            partial(self.run, "SoftmaxForward_V2", one, *x, zero, *y, algorithm, 1),
            partial(self.run, "SoftmaxBackward_V2", one, *y, *dy, zero, *dx, algorithm, 1),
        )


def mean_ms(run: Callable[[], object], wait: Callable[[], object], clock: Callable[[], float]) -> float:
    """The mean without the first. As in a network, the calls follow each other on a stream."""
    run()
    wait()
    start = clock()
    for _ in range(ITERATIONS - 1):
        run()
    wait()
    return (clock() - start) / (ITERATIONS - 1) * 1e3


def contend(name: str, clock: Callable[[], float]) -> dict[str, float]:
    miopen = Miopen() if name == "rukh" else None
    passes = miopen.passes if miopen else torch_passes
    wait = miopen.hip.hipDeviceSynchronize if miopen else lambda: None
    return {
        f"{label} {which}": mean_ms(run, wait, clock)
        for label, layer in LAYERS.items()
        for which, run in zip(PASSES, passes(layer), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rukh", default="target/release/rukh run", help="launcher")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one-core", action="store_true", help="compare CPU time on one core, as on a busy machine")
    parser.add_argument("--contend", help=argparse.SUPPRESS)
    options = parser.parse_args()
    peers.restart_in("torch", "pytorch-cpu", "numpy")
    if options.one_core:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    if options.contend:
        print(json.dumps(contend(options.contend, time.process_time if options.one_core else time.perf_counter)))
        return

    # Each has a process of its own, since PyTorch's threads spin for a while after their work.
    launchers = {"peer": [], "rukh": shlex.split(options.rukh)}
    times: dict[str, list[dict[str, float]]] = {name: [] for name in launchers}
    for _ in range(options.rounds):
        for name, launcher in launchers.items():
            output = subprocess.check_output([*launcher, sys.executable, *sys.argv, "--contend", name])
            times[name].append(json.loads(output))

    def best(name: str, label: str) -> float:
        return min(round_[label] for round_ in times[name])

    rows = [(label, partial(best, "peer", label), partial(best, "rukh", label)) for label in times["peer"][0]]
    peers.compare("pytorch", rows, 1)


if __name__ == "__main__":
    main()
