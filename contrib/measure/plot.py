#!/usr/bin/env python3
"""Draws the speed-ups of saved comparisons as one SVG. Usage: plot.py TITLE=FILE.json..."""

import html
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]
TICKS = [0.5, 1, 2, 4, 8]
PANEL, LEFT, WIDTH, TOP, HEIGHT = 440, 55, 350, 40, 240


def text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'


def size_name(size: int) -> str:
    power = min(int(math.log2(size)) // 10, 3)
    return f"{size / 1024**power:.3g} {['B', 'KiB', 'MiB', 'GiB'][power]}"


def height_of(speedup: float) -> float:
    return TOP + HEIGHT * math.log(TICKS[-1] / speedup) / math.log(TICKS[-1] / TICKS[0])


def panel(title: str, path: str, with_legend: bool) -> Iterator[str]:
    result = json.loads(Path(path).read_text(encoding="utf-8"))
    sizes = sorted({cell["size"] for cell in result["cells"]})
    across = {size: LEFT + WIDTH * i / max(len(sizes) - 1, 1) for i, size in enumerate(sizes)}
    heading = f"{title}: geometric mean {result['geomean']:.2f}x"
    yield text(LEFT, 22, heading, 'font-weight="bold" font-size="14"')
    for tick in TICKS:
        colour = "#333" if tick == 1 else "#ddd"
        yield f'<path d="M{LEFT} {height_of(tick):.0f}h{WIDTH}" stroke="{colour}"/>'
        yield text(LEFT - 10, height_of(tick) + 4, f"{tick}x", 'text-anchor="end"')
    for size, x in across.items():
        yield text(x, TOP + HEIGHT + 20, size_name(size))
    names = dict.fromkeys(cell["collective"] for cell in result["cells"])
    for i, (name, colour) in enumerate(zip(names, COLOURS, strict=True)):
        points = " ".join(
            f"{across[cell['size']]:.0f},{height_of(cell['speedup']):.1f}"
            for cell in result["cells"]
            if cell["collective"] == name
        )
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        if with_legend:
            yield text(LEFT + 130 * i, TOP + HEIGHT + 50, f"\u2014 {name}", f'fill="{colour}"')


def main(arguments: list[str]) -> None:
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {PANEL * len(arguments)} 345" '
        'font-family="sans-serif" font-size="12">\n'
        "<title>Speed-up over the fastest MPI in each cell</title>\n"
        '<rect width="100%" height="100%" fill="white"/>'
    )
    for i, argument in enumerate(arguments):
        title, path = argument.split("=", 1)
        print(
            f'<g transform="translate({PANEL * i})">', *panel(title, path, i == 0), "</g>", sep="\n"
        )
    print("</svg>")


if __name__ == "__main__":
    main(sys.argv[1:])
