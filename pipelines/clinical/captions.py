"""Takes white text over tissue out of the view, so that it is neither erased nor spread.

Letters are as sharp and as white as glints. What sets them apart is that they stand on one baseline
and reach one height.
"""

import numpy as np

from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.clinical.thumbnail import (
    MARGIN,
    PEAK,
    WHITENESS,
    Thumbnail,
    white_if_outside,
)

INK_LEVEL = 135
INK_CONTRAST = 55
HALF_WINDOW = 18
"""Ink is counted along a row, this many cells each way: a few letters."""
EDGE_INK = 10
EDGE_STROKES = 3
"""The least ink, and the fewest separate strokes, on a baseline or along the letters' tops."""
LOWEST, HIGHEST = 4, 17
"""Heights of a line, in cells."""

_STROKE = 256  # a window's count is its ink, plus this for each stroke


def exclude_captions(thumbnail: Thumbnail) -> None:
    ink, counts = thumbnail.plane(), thumbnail.plane(np.int16)
    thumbnail.run(mark_ink, thumbnail.levels, ink)
    thumbnail.run(count_ink, ink, counts)
    thumbnail.run(clear_lines, counts, thumbnail.levels)


@inline
def darker_side(levels: Array, y: int, x: int, dy: int, dx: int) -> int:
    before = white_if_outside(int(levels[WHITENESS, y - dy, x - dx]))
    return min(before, white_if_outside(int(levels[WHITENESS, y + dy, x + dx])))


@kernel()
def mark_ink(y: int, x: int, levels: Array, ink: Array) -> None:
    paper = min(
        darker_side(levels, y, x, 0, 2),
        darker_side(levels, y, x, 2, 0),
        darker_side(levels, y, x, 2, 2),
        darker_side(levels, y, x, 2, -2),
    )
    ink[y, x] = int(levels[PEAK, y, x]) > max(INK_LEVEL, paper + INK_CONTRAST)


@kernel(cost=4)
def count_ink(y: int, x: int, ink: Array, counts: Array) -> None:
    count = 0.0
    for k in sweep(2 * HALF_WINDOW + 1):
        here, before = int(ink[y, x + k - HALF_WINDOW]), int(ink[y, x + k - HALF_WINDOW - 1])
        count += float(here + _STROKE * int(here > before))
    counts[y, x] = int(count)


@inline
def is_edge(counts: Array, y: int, x: int, outwards: int) -> bool:
    """Whether ink stops here: mostly by the next row, or wholly by the one after."""
    ink, strokes = int(counts[y, x]) & (_STROKE - 1), int(counts[y, x]) >> 8
    if ink < EDGE_INK or strokes < EDGE_STROKES:
        return False
    first = int(counts[y + outwards, x]) & (_STROKE - 1)
    second = int(counts[y + 2 * outwards, x]) & (_STROKE - 1)
    return 4 * first <= ink or (second == 0 and 2 * first <= ink)


@inline
def line_height(counts: Array, baseline: int, x: int) -> int:
    """0 unless strokes run unbroken from the baseline to an edge above it."""
    for height in range(2, HIGHEST + 1):
        y = baseline + 1 - height
        if int(counts[y, x]) < 2 * _STROKE:
            break
        if height >= LOWEST and is_edge(counts, y, x, -1):
            return int(height)
    return 0


@kernel(cost=2)
def clear_lines(y: int, x: int, counts: Array, levels: Array) -> None:
    """Clears the lines above and below too: a caption's short lines are too weak to be found."""
    if x % 4 != 0 or not is_edge(counts, y, x, 1):  # neighbouring windows say much the same
        return
    height = line_height(counts, y, x)
    if height == 0:
        return
    leading = min(2 * height + 1, MARGIN - 1)
    for channel in range(WHITENESS + 1):
        for qy in range(max(y - height - leading, 0), y + leading + 1):
            for qx in range(x - HALF_WINDOW - 4, x + HALF_WINDOW + 5):
                levels[channel, qy, qx] = 0
