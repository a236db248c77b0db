#!/usr/bin/env python3
"""Times one case of the yardstick from start to exit, with every cache empty, on rukh and on its peers."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time

from side_by_side import CACHE, HERE, PEERS, Contender, build


def run_cold(name: str, contender: Contender, case: str) -> tuple[float, float]:
    """The seconds that the run took, and its peak memory in megabytes."""
    command, environment = contender
    with tempfile.TemporaryDirectory() as empty:
        cold = {"BENCH_SECONDS": "0", "XDG_CACHE_HOME": empty, "XDG_DATA_HOME": empty, "POCL_CACHE_DIR": empty}
        peak = os.path.join(empty, "peak")
        # A child of this process would count this process's memory as its own.
        measured = ["time", "--format=%M", f"--output={peak}", *command, case]
        start = time.perf_counter()
        done = subprocess.run(measured, env=os.environ | environment | cold, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode or not done.stdout.endswith(" ok\n"):
            sys.exit(f"{done.stdout}{done.stderr}{name} failed (exit status {done.returncode})")
        with open(peak) as kilobytes:
            return seconds, int(kilobytes.read()) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", default="launches")
    parser.add_argument("--rukh", required=True, help="launcher, e.g. 'target/release/rukh run'")
    parser.add_argument("--arch", default="gfx1030")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    contenders: dict[str, Contender] = {peer: ([str(build(HERE, None))], start()) for peer, start in PEERS.items()}
    contenders["rukh"] = ([*shlex.split(options.rukh), str(build(HERE, options.arch))], {})
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, contender in contenders.items():
            runs[name].append(run_cold(name, contender, options.case))
    for name, results in runs.items():
        seconds, megabytes = zip(*results, strict=True)
        print(f"{name:<8}{min(seconds) * 1e3:>8.1f} ms at best{max(megabytes):>8.1f} MB at most")


if __name__ == "__main__":
    main()
