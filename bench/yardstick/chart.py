#!/usr/bin/env python3
"""Draws the ratios that side_by_side.py printed, read from standard input, as bars in SVG on a scale of doublings."""

import math
import sys

ROW, DOUBLING, ONE, WIDTH = 18, 80, 280, 640
TICKS = (0.25, 0.5, 1, 2, 4, 8)


def across(ratio: float) -> float:
    return ONE + DOUBLING * math.log2(min(max(ratio, TICKS[0]), 2 * TICKS[-1]))


def main() -> None:
    lines = (line.split() for line in sys.stdin)
    rows = sorted((float(words[-1]), words[0]) for words in lines if words and words[0] not in ("best", "worst"))[::-1]
    height = ROW * (len(rows) + 2)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" style="font: 12px sans-serif">')
    print(f'<rect width="{WIDTH}" height="{height}" fill="white"/>')
    for tick in TICKS:
        print(f'<path d="M{across(tick):.0f} {ROW}V{height}" stroke="{"black" if tick == 1 else "#ddd"}"/>')
        print(f'<text x="{across(tick):.0f}" y="13" text-anchor="middle">{tick}x</text>')
    for number, (ratio, name) in enumerate(rows, 1):
        top, (left, right) = ROW * number + 6, sorted((ONE, across(ratio)))
        colour = "#2a7ab0" if ratio >= 1 else "#d9822b"
        print(f'<rect x="{left:.0f}" y="{top}" width="{right - left:.0f}" height="12" fill="{colour}"/>')
        print(f'<text x="8" y="{top + 10}">{name}</text><text x="{right + 5:.0f}" y="{top + 10}">{ratio:.2f}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
