#!/usr/bin/env python3
"""Compares the code that RADV makes of rukh's SPIR-V with a program's own code for the same card.

No card is needed, since Mesa's shim stands in for one and the kernels run on the CPU. Run it inside
`scripts/rocm-root rocm6 --with mesa-vulkan-drivers,mesa-drm-shim,libvulkan1`. Less is better.

`loops` counts the instructions in a kernel's innermost loops, or all of them if either form has no loop.
`usual` leaves out the blocks that run only when an address has left the allocation that it started from.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass, field

PROCESSORS = {"polaris10": "gfx803", "vega10": "gfx900", "navi21": "gfx1030"}
# Only a look-up in the tables of pages has this mask.
TABLE_MASK = "0x3ffff"


@dataclass
class Block:
    instructions: list[str] = field(default_factory=list)
    target: str | None = None

    def falls_through(self) -> bool:
        return not self.instructions or not self.instructions[-1].startswith(("s_branch", "s_endpgm", "s_setpc"))


Blocks = dict[str, Block]


def blocks_of(instructions: list[tuple[str | None, str, str | None]]) -> Blocks:
    """Each instruction comes with its label, and with the label that it branches to."""
    targets = {target for _, _, target in instructions}
    blocks: Blocks = {}
    block = None
    for number, (label, text, target) in enumerate(instructions):
        if block is None or block.target or not block.falls_through() or (label and label in targets):
            block = blocks[label or str(number)] = Block()
        block.instructions.append(text)
        block.target = target
    return blocks


def read_radv(text: str) -> Blocks:
    instructions = []
    label = None
    for line in text.split("*** SHADER STATS")[0].splitlines():
        if re.fullmatch(r"BB\d+:", line):
            label = line[:-1]
        elif line.startswith("\t") and ";" in line:
            instruction = line.split(";")[0].strip()
            target = re.search(r"BB\d+", instruction)
            instructions.append((label, instruction, target[0] if target else None))
            label = None
    return blocks_of(instructions)


def read_original(text: str) -> Blocks:
    rows = re.findall(r"^  (\S.*?) +; ([0-9a-f]+): [0-9a-f ]+?(?:-> ([0-9a-f]+))?$", text, re.MULTILINE)
    return blocks_of([(address, instruction, target or None) for instruction, address, target in rows])


def innermost_loops(blocks: Blocks) -> set[str]:
    order = list(blocks)
    edges = {name: {block.target} for name, block in blocks.items()}
    for name, following in zip(order, order[1:], strict=False):
        if blocks[name].falls_through():
            edges[name].add(following)

    def reached_from(start: str, within: set[str]) -> set[str]:
        reached: set[str] = set()
        pending = [start]
        while pending:
            new = (within & edges[pending.pop()]) - reached
            reached |= new
            pending += new
        return reached

    def search(within: set[str]) -> set[str]:
        reach = {name: reached_from(name, within) for name in within}
        loops = {frozenset(other for other in reach[name] if name in reach[other]) for name in within}
        found: set[str] = set()
        for loop in filter(None, loops):
            entries = {name for name in loop if any(name in edges[other] for other in blocks.keys() - loop)}
            found |= search(set(loop) - (entries or {min(loop)})) or loop
        return found

    return search(set(blocks))


def rare_blocks(blocks: Blocks) -> set[str]:
    """Those that a window's test passes over. It compares double words, and a look-up in the tables follows it."""
    order = list(blocks)
    found: set[str] = set()
    for before, first in zip(blocks.values(), order[1:], strict=False):
        is_test = any(re.search(r"_cmp_\w+_u64|s_subb_u32", line) for line in before.instructions)
        if before.target and is_test and any(TABLE_MASK in line for line in blocks[first].instructions):
            found.update(order[order.index(first) : order.index(before.target)])
    return found


def own_spills(inspect: list[str], name: str) -> int:
    objects = json.loads(subprocess.check_output([*inspect, "--json"]))["code_objects"]
    kernels = (kernel for code in objects for kernel in code["kernels"] if kernel["name"] == name)
    return next(int(kernel["vgpr_spills"] + kernel["sgpr_spills"]) for kernel in kernels)


def count(blocks: Blocks, names: set[str]) -> int:
    return sum(len(blocks[name].instructions) for name in names)


def compile_kernels(rukh: str, card: str, command: list[str]) -> dict[str, str]:
    """Gives what RADV prints for each kernel, by its name."""
    environment = os.environ | {
        "LD_PRELOAD": "libamdgpu_noop_drm_shim.so",
        "AMDGPU_GPU_ID": card,
        "MESA_SHADER_CACHE_DISABLE": "true",
        "RADV_DEBUG": "cs,asm,shaderstats",
        "_RUKH_VULKAN": "only-compiles,tells",
    }
    run = [rukh, "run", "--engine", "vulkan", "--vulkan-device", "RADV", "--gpu", PROCESSORS[card], *command]
    done = subprocess.run(run, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr[-1500:]}\nthe program failed")
    reports = [report.split("\n", 1) for report in done.stderr.split("rukh: vulkan: compiling ")[1:]]
    return {name: text for name, text in reports}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rukh", default="target/release/rukh")
    parser.add_argument("--card", choices=PROCESSORS, default="navi21")
    parser.add_argument("--code", help="the file that holds the kernels (default: the program)")
    parser.add_argument("--kernels", default="", help="a pattern for their names")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()

    inspect = [options.rukh, "inspect", options.code or options.command[0], "-t", PROCESSORS[options.card]]
    print(f"{'kernel':<44}{'loops':>6}{'original':>9}{'usual':>7}{'ratio':>7}{'all':>7}{'ratio':>7}  spills")
    ratios: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
    for name, text in compile_kernels(options.rukh, options.card, options.command).items():
        if not re.search(options.kernels, name):
            continue
        short_name = name.removeprefix("void ").split("(float")[0][:43]
        made = read_radv(text)
        listing = subprocess.run([*inspect, "-k", name, "-d"], capture_output=True, text=True).stdout
        original = read_original(listing.split(f":  ; {name}\n")[-1].split("\n\n")[0])
        if not made or not original:
            print(f"{short_name:<44}{'no code of its own' if made else 'it stays on the CPU'}")
            continue
        parts = [innermost_loops(original), innermost_loops(made)]
        has_loops = all(parts)
        of_original, of_made = parts if has_loops else [set(original), set(made)]
        before = count(original, of_original)
        usual = count(made, of_made - rare_blocks(made))
        whole = count(made, of_made)
        ratios[has_loops].append((usual / before, whole / before))
        spills = ", ".join(f"{number} {kind}" for kind, number in re.findall(r"Spilled (\w+): ([1-9]\d*)", text))
        if spills:
            spills += f" (the original: {own_spills([*inspect, '-k', name], name)})"
        counts = f"{before:>9}{usual:>7}{usual / before:>7.2f}{whole:>7}{whole / before:>7.2f}"
        print(f"{short_name:<44}{'yes' if has_loops else 'no':>6}{counts}  {spills}")
    for has_loops, pairs in ratios.items():
        if pairs:
            usual_mean, whole_mean = (statistics.geometric_mean(column) for column in zip(*pairs, strict=True))
            group = "loops" if has_loops else "the others"
            print(f"geomean of {group}: usual {usual_mean:.2f}, all {whole_mean:.2f}")


if __name__ == "__main__":
    main()
