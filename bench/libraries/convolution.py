#!/usr/bin/env python3
"""Times f32 NCHW convolutions in rukh's MIOpenDriver and in PyTorch on the CPU (oneDNN). Above 1, rukh leads."""

import argparse
import importlib
import os
import re
import shlex
import subprocess
import time
from functools import partial
from pathlib import Path

import peers

DIRECTIONS = {"forward": 1, "data": 2, "weights": 4}
ITERATIONS = 10


def torch_ms(flags: list[str], direction: str) -> float:
    torch = importlib.import_module("torch")
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    f = {name[1:]: int(value) for name, value in zip(flags[::2], flags[1::2], strict=True)}
    x, w = torch.rand(f["n"], f["c"], f["H"], f["W"]), torch.rand(f["k"], f["c"] // f["g"], f["y"], f["x"])
    shape = ([f["u"], f["v"]], [f["p"], f["q"]], [1, 1], False, [0, 0], f["g"])
    y = torch.ops.aten.convolution(x, w, None, *shape)
    wanted = [direction == "data", direction == "weights", False]
    times = []
    for _ in range(ITERATIONS):
        start = time.perf_counter()
        if direction == "forward":
            torch.ops.aten.convolution(x, w, None, *shape)
        else:
            torch.ops.aten.convolution_backward(y, x, w, None, *shape, wanted)
        times.append(time.perf_counter() - start)
    return sum(times[1:]) / (ITERATIONS - 1) * 1e3  # MIOpenDriver's method: the mean without the first.


def rukh_ms(rukh: str, flags: list[str], direction: str) -> float:
    more = f"-F {DIRECTIONS[direction]} -i {ITERATIONS} -t 1 -V 0".split()
    output = subprocess.check_output([*shlex.split(rukh), "MIOpenDriver", "conv", *flags, *more], text=True)
    return float(re.findall(r"GPU Kernel Time .* Elapsed: ([\d.]+) ms", output)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rukh", required=True, help="launcher, e.g. 'target/release/rukh run'")
    parser.add_argument("--layers", type=Path, default=Path(__file__).with_name("layers.txt"))
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    peers.restart_in("torch", "pytorch-cpu", "numpy")

    lines = (line.partition("#")[0].split() for line in options.layers.read_text("utf-8-sig").splitlines())
    rows = [
        (f"{name} {direction}", partial(torch_ms, flags, direction), partial(rukh_ms, options.rukh, flags, direction))
        for name, *flags in filter(None, lines)
        for direction in DIRECTIONS
    ]
    peers.compare("pytorch", rows, options.rounds)


if __name__ == "__main__":
    main()
