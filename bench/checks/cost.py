#!/usr/bin/env python3
"""Times the yardstick's kernels with and without checks, and gives the ratios.

Each is held against a plain run, both compiled.
Rounds alternate between the two of a pair, and the best time of each counts. Times are those of the CPU
on one thread, which other work on the machine changes little.
"""

import argparse
import math
import os
import shlex
import sys
from pathlib import Path

YARDSTICK = Path(__file__).resolve().parent.parent / "yardstick"
sys.path.insert(0, str(YARDSTICK))
from side_by_side import CACHE, call, time_cases  # noqa: E402

SECONDS_BY_CHECK = {"memory": "0.3", "all": "0.1"}
CPU_CLOCK = """
#include <hip/hip_runtime.h>
#include <chrono>
#include <ctime>
namespace std::chrono {
struct cpu_clock {
  static duration<double> now() { return duration<double>(double(::clock()) / CLOCKS_PER_SEC); }
};
}
#define steady_clock cpu_clock
"""


def build(suite: Path, arch: str) -> Path:
    """With the process's own clock in place of the wall's."""
    directory = CACHE / "cpu-clock"
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "clock.h").write_text(CPU_CLOCK + f'#define KERNELS "{suite / "kernels.inc"}"\n')
    binary = directory / f"{suite.name}-{arch}"
    flags = ["-O3", "-std=c++17", f"--offload-arch={arch}", f"-I{YARDSTICK}", "-include", directory / "clock.h"]
    call(os.environ.get("HIPCC", "hipcc"), *flags, suite / "cases.cpp", "-o", binary)
    return binary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="cases to run (default: all)")
    parser.add_argument("--rukh", required=True, help="launcher, e.g. 'target/release/rukh run'")
    parser.add_argument("--arch", default="gfx1030")
    parser.add_argument("--checks", default=",".join(SECONDS_BY_CHECK))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--suite", type=Path, default=YARDSTICK, help="folder with cases.cpp and kernels.inc")
    options = parser.parse_args()

    binary = str(build(options.suite.resolve(), options.arch))
    for check in options.checks.split(","):
        seconds = SECONDS_BY_CHECK[check]
        plain = [*shlex.split(options.rukh), "--threads", "1", "--engine", "jit"]
        best: dict[str, list[float]] = {}
        for _ in range(options.rounds):
            for side, command in enumerate([plain, [*plain, "--check", check]]):
                times = time_cases(check, ([*command, binary], {"BENCH_SECONDS": seconds}), options.cases)
                for case, (_, time) in times.items():
                    row = best.setdefault(case, [math.inf, math.inf])
                    row[side] = min(row[side], time)
        print(f"{'best ms':<12}{'plain':>10}{check:>10}     ratio")
        ratios = {case: checked / unchecked for case, (unchecked, checked) in best.items()}
        for case, (unchecked, checked) in best.items():
            print(f"{case:<12}{unchecked * 1e3:>10.2f}{checked * 1e3:>10.2f}{ratios[case]:>10.2f}")
        worst, mean = max(ratios, key=ratios.__getitem__), math.prod(ratios.values()) ** (1 / len(ratios))
        print(f"worst {worst} {ratios[worst]:.2f} geomean {mean:.2f}")


if __name__ == "__main__":
    main()
