#!/usr/bin/env python3
"""Plants one change at a time in the benchmark's kernels, and says what the checks find.

Each barrier is removed, and each bound on an index is moved by one in both directions. All mutants of a
suite go into one program, which launches the chosen one in place of its original, once. A mutant that
only leaves work undone, or whose bound is never reached, has no bug that a check could find.
Each kernel also runs unchanged, and must have no finding then.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

BENCH = Path(__file__).resolve().parent.parent
# For each comparison: what lets one more value pass, and what lets one fewer.
MOVED = {"<": ("<=", "+ 1 <"), "<=": ("- 1 <=", "<"), ">": (">=", "- 1 >"), ">=": ("+ 1 >=", ">")}
CORNERS_ONLY = """
  if (blockIdx.x >= 4 && blockIdx.x + 4 < gridDim.x || blockIdx.y >= 2 && blockIdx.y + 2 < gridDim.y) return;"""
UNCHANGED = "unchanged"
LAUNCH_ONCE = """
#include <cstdlib>
inline hipError_t launch_mutant(const void*, dim3 grid, dim3 block, void** arguments, size_t shared, hipStream_t) {
  const void* mutants[] = {%s};
  (void)hipLaunchKernel(mutants[atoi(getenv("MUTANT"))], grid, block, arguments, shared, nullptr);
  (void)hipDeviceSynchronize();
  exit(0);
}
#define hipLaunchKernel launch_mutant
"""


class Mutant(NamedTuple):
    kernel: str
    change: str
    source: str


def closing_bracket(text: str, opening: int) -> int:
    depth = 0
    for at in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[at], 0)
        if depth == 0:
            return at
    raise ValueError("a bracket is not closed")


def edits(kernel: str) -> Iterator[tuple[int, int, str]]:
    """Each replaces a stretch of the text. Comparisons of data are no bounds."""
    declarations = " ".join(re.findall(r"\b(?:float|double) ([^;()]*=[^;]*);", kernel))
    floats = set(re.findall(r"(\w+) =", declarations))
    for barrier in re.finditer(r"BARRIER\(\)", kernel):
        yield *barrier.span(), "(void)0"
    for test in re.finditer(r"(\w+) ([<>]=?) ", kernel):
        if test[1] not in floats:
            yield from ((*test.span(2), moved) for moved in MOVED[test[2]])
    for clamp in re.finditer(r"\b(?:min|max)\(", kernel):
        end = closing_bracket(kernel, clamp.end() - 1)
        yield from ((end, end, step) for step in (" + 1", " - 1"))


def mutants(text: str) -> Iterator[Mutant]:
    for kernel in re.finditer(r"^KERNEL (\w+)\(.*?^}\n", text, re.M | re.S):
        yield Mutant(kernel[1], UNCHANGED, kernel[0])
        for start, end, new in edits(kernel[0]):
            source = kernel[0][:start] + new + kernel[0][end:]
            line = text.count("\n", 0, kernel.start() + start) + 1
            changed = source.splitlines()[source.count("\n", 0, start)].strip()
            yield Mutant(kernel[1], f"{line}: {changed}", source)


def build(suite: Path, options: argparse.Namespace, directory: Path) -> tuple[Path, list[Mutant]]:
    text = (suite / "kernels.inc").read_text()
    planted = [mutant for mutant in mutants(text) if re.fullmatch(options.kernels, mutant.kernel)]
    names = [f"{mutant.kernel}_{number}" for number, mutant in enumerate(planted)]
    sources = [mutant.source.replace(mutant.kernel, name, 1) for mutant, name in zip(planted, names, strict=True)]
    for number, mutant in enumerate(planted):
        if mutant.change != UNCHANGED and not options.whole:
            sources[number] = sources[number].replace("{", "{" + CORNERS_ONLY, 1)
    pointers = ", ".join(f"(const void*){name}" for name in names)
    (directory / "mutants.inc").write_text(text + "".join(sources) + LAUNCH_ONCE % pointers)
    # A suite may also compile its kernels for the host, where it needs only the originals.
    harness = (BENCH / "yardstick/harness.h").read_text().replace("#include KERNELS", '#include "mutants.inc"')
    (directory / "harness.h").write_text(harness)
    (directory / "cases.cpp").write_text((suite / "cases.cpp").read_text())
    (directory / "paths.h").write_text(f'#define KERNELS "{suite / "kernels.inc"}"\n')
    flags = ["-O3", "-w", "-std=c++17", f"--offload-arch={options.arch}", f"-I{BENCH / 'yardstick'}", f"-I{suite}"]
    binary = directory / suite.name
    command = [os.environ.get("HIPCC", "hipcc"), *flags, "-include", "paths.h", "cases.cpp", "-o", str(binary)]
    subprocess.run(command, cwd=directory, check=True)
    return binary, planted


def kinds_found(command: list[str], number: int, report: Path) -> list[str]:
    """Stops at the first finding."""
    report.write_text("")
    environment = os.environ | {"MUTANT": str(number), "RUKH_REPORT": str(report)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr
        if any(line.startswith("rukh: error[") for line in run.stderr):
            while run.poll() is None and not report.read_text().endswith("\n"):
                pass
            run.terminate()
        elif run.wait() != 0:
            raise RuntimeError(f"{command} failed")
    return sorted({json.loads(line)["kind"] for line in report.read_text().splitlines()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["yardstick", "habits", "samples"])
    parser.add_argument("--rukh", required=True, help="launcher, e.g. 'target/release/rukh run'")
    parser.add_argument("--arch", default="gfx1030")
    parser.add_argument("--timeout", default="60")
    parser.add_argument("--kernels", default=".*", help="a regular expression for their names")
    parser.add_argument("--whole", action="store_true", help="run all workgroups of a mutant, not only the corners'")
    options = parser.parse_args()

    flags = ["--check", "memory,race,wait,uninit", "--timeout", options.timeout]
    outcomes: Counter[tuple[bool, bool]] = Counter()
    for suite in options.suites:
        with tempfile.TemporaryDirectory() as directory:
            binary, planted = build(BENCH / suite, options, Path(directory))
            for number, mutant in enumerate(planted):
                command = [*shlex.split(options.rukh), *flags, str(binary), mutant.kernel]
                kinds = kinds_found(command, number, Path(directory) / "report")
                outcomes[mutant.change != UNCHANGED, bool(kinds)] += 1
                print(f"{','.join(kinds) or '-':<15} {mutant.kernel:<12} {mutant.change}", flush=True)
    for is_mutant, name in ((False, "unchanged kernels"), (True, "mutants")):
        found = outcomes[is_mutant, True]
        print(f"{found} of {found + outcomes[is_mutant, False]} {name} have a finding")


if __name__ == "__main__":
    main()
