"""What the benchmarks of the libraries share: their peers' installation, and the table of results."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rukh-yardstick"

# Each returns milliseconds.
Timer = Callable[[], float]


def restart_in(name: str, *packages: str) -> None:
    """Goes on in a Python that has these packages from conda-forge."""
    home = CACHE / name
    if Path(sys.prefix) != home:
        if not (home / "bin/python").exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", *packages], check=True)
        os.execv(home / "bin/python", [str(home / "bin/python"), *sys.argv])


def compare(peer_name: str, rows: Iterable[tuple[str, Timer, Timer]], rounds: int) -> None:
    """Each row is a label, the peer and rukh. They take turns, and the best time of each counts."""
    ratios = {}
    print(f"{'ms':<28}{peer_name:>10}{'rukh':>10}{'ratio':>10}")
    for label, time_peer, time_rukh in rows:
        peer, ours = map(min, zip(*((time_peer(), time_rukh()) for _ in range(rounds)), strict=True))
        ratios[label] = peer / ours
        print(f"{label:<28}{peer:>10.4g}{ours:>10.4g}{peer / ours:>10.2f}", flush=True)
    worst = min(ratios, key=ratios.__getitem__)
    print(f"worst {worst} {ratios[worst]:.2f} geomean {math.prod(ratios.values()) ** (1 / len(ratios)):.2f}")
