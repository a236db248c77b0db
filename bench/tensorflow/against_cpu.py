#!/usr/bin/env python3
"""Times a TensorFlow wheel on rukh's GPU, beside the same wheel on its own CPU device.

Both run under rukh, since the wheel cannot be imported without ROCm's libraries. For the CPU the devices are hidden.
"""

import argparse
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

FIRST_OPERATION = """
import tensorflow as tf
total = tf.add(1.0, 2.0)
print(total.device, float(total))
"""

# The network of the example, at batch 64, by `fit`. The first epochs trace the graph, and let rukh compile.
TRAINING = """
import sys, time
sys.path.insert(0, "examples")
import train
model, data, times = train.network(), train.digits(64 * 50, 0), []
for _ in range(8):
    start = time.perf_counter()
    model.fit(*data, batch_size=64, verbose=0)
    times.append((time.perf_counter() - start) / 50)
print(model.weights[0].device, min(times))
"""


def run(command: list[str], device: str, cache: str) -> tuple[float, float]:
    """The seconds that it took, and the number that it printed."""
    hidden = {"HIP_VISIBLE_DEVICES": "-1"} if device == "CPU" else {}
    environment = os.environ | hidden | {"RUKH_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": "1"}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode or f"{device}:0 " not in done.stdout:
        raise SystemExit(f"{done.stdout}{done.stderr}The run on the {device} failed.")
    return seconds, float(done.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rukh", required=True, help="launcher, e.g. 'target/release/rukh run'")
    parser.add_argument("--client", default="tf2.9", help="a name that scripts/install-client knows")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    python = subprocess.check_output([ROOT / "scripts/install-client", options.client], text=True).strip()

    print(f"{'best of ' + str(options.rounds) + ', cold cache':<32}{'CPU':>10}{'GPU':>10}{'ratio':>8}")
    for title, script, which in [("import and first operation", FIRST_OPERATION, 0), ("training step", TRAINING, 1)]:
        best = {"CPU": float("inf"), "GPU": float("inf")}
        for device in list(best) * options.rounds:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
                seconds = run([*shlex.split(options.rukh), python, "-c", script], device, cache)[which]
            best[device] = min(best[device], seconds)
        cpu, gpu = best.values()
        print(f"{title:<32}{cpu * 1e3:>7.1f} ms{gpu * 1e3:>7.1f} ms{gpu / cpu:>8.2f}", flush=True)


if __name__ == "__main__":
    main()
