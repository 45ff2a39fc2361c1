"""Turns the output of `tmux capture-pane -peN` into SVG. Usage: terminal-to-svg.py COLUMNS <SCREEN >PICTURE

Frames and bars are drawn as shapes, so that they join up whatever font the reader has.
"""

import html
import itertools
import re
import sys
from collections.abc import Iterator

# The colour, and whether it is bold, dim and reversed.
Look = tuple[str, bool, bool, bool]

WIDTH, HEIGHT, MARGIN = 8, 18, 14
PAPER, INK = "#14171f", "#d5dae3"
COLOURS = {1: "#f2707a", 2: "#8fd07a", 3: "#e9c46a", 5: "#c792ea", 6: "#5cc8de"}
BLOCKS = {"█": 1, "▒": 0.6, "░": 0.3}
# Each starts from the middle of its cell.
CORNERS = {"╭": "m0 9v-5q0 -4 4 -4", "╮": "m0 9v-5q0 -4 -4 -4", "╰": "m0 -9v5q0 4 4 4", "╯": "m0 -9v5q0 4 -4 4"}


def cells(screen: str) -> Iterator[list[tuple[str, Look]]]:
    """For each line, its characters, each with its look."""
    colour = INK
    effects: set[int] = set()
    for line in screen.splitlines():
        row = []
        for sequence, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if character:
                row.append((character, (colour, 1 in effects, 2 in effects, 7 in effects)))
                continue
            codes = iter(int(code or 0) for code in sequence.split(";"))
            for code in codes:
                if code == 38:
                    _, number = next(codes), next(codes)
                    colour = COLOURS.get(number, INK)
                elif code == 0 or 30 <= code <= 39:
                    colour = COLOURS.get(code - 30, INK)
                effects = set() if code == 0 else (effects | {code}) - {22: {1, 2}, 27: {7}}.get(code, set())
        yield row


def shapes(x: int, y: int, text: str, look: Look) -> Iterator[str]:
    colour, bold, dim, reverse = look
    length, first, opacity = len(text) * WIDTH, text[0], 0.5 if dim else 1
    if reverse:
        yield f'<rect x="{x}" y="{y}" width="{length}" height="{HEIGHT}" fill="{colour}" shape-rendering="crispEdges"/>'
        colour = PAPER
    lines = {"─": f"m-4 0h{length}", "│": "m0 -9v18", **CORNERS}
    if first in BLOCKS:
        paint = f'fill="{colour}" opacity="{BLOCKS[first] * opacity:g}"'
        yield f'<rect x="{x}" y="{y + 3}" width="{length}" height="{HEIGHT - 6}" {paint}/>'
    elif first in lines:
        starts = [x] if first == "─" else range(x, x + length, WIDTH)
        path = "".join(f"M{start + 4} {y + 9}{lines[first]}" for start in starts)
        yield f'<path d="{path}" fill="none" stroke="{colour}" opacity="{opacity * 0.8:g}"/>'
    else:
        style = f'fill="{colour}"' + ' font-weight="bold"' * bold + ' opacity="0.55"' * dim
        for words in re.finditer(r"\S+( \S+)*", text):
            place = f'x="{x + words.start() * WIDTH}" y="{y + 13}" textLength="{len(words[0]) * WIDTH}"'
            yield f"<text {place} {style}>{html.escape(words[0])}</text>"


def main() -> None:
    rows = list(cells(sys.stdin.buffer.read().decode()))
    width, height = int(sys.argv[1]) * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13.3"'
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    out = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        "<title>jobs --demo watch</title>",
        f'<rect width="{width}" height="{height}" rx="10" fill="{PAPER}"/>',
    ]
    for number, row in enumerate(rows):
        x = MARGIN
        for (_, look), run in itertools.groupby(row, lambda cell: ("─" <= cell[0] <= "▟" and cell[0], cell[1])):
            text = "".join(character for character, _ in run)
            out.extend(shapes(x, MARGIN + number * HEIGHT, text, look))
            x += len(text) * WIDTH
    sys.stdout.buffer.write("\n".join(out + ["</svg>", ""]).encode())


main()
