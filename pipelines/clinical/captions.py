"""Takes text over tissue out of the view, so that it is neither erased nor spread.

Letters are as sharp and as white as glints. What sets them apart is that they stand on one baseline
and reach one height. Lines are sought on the border too, where many begin.
"""

import numpy as np

from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.clinical.thumbnail import (
    GREEN,
    MARGIN,
    PEAK,
    WHITENESS,
    Thumbnail,
    whiteness_at,
)

INK_LEVEL = 145
WHITE_CONTRAST = 40
YELLOW_CONTRAST = 90
HALF_WINDOW = 24
"""Ink is counted along a row, this many cells each way: a few letters."""
LOWEST, HIGHEST = 4, 24
"""Heights of a line, in cells."""
EDGE_STROKES = 3
EDGE_INK = 14
"""The fewest separate strokes, and the least ink, on a baseline or along the letters' tops."""
OUTSKIRTS = 0.2501  # just over a quarter, which devices could round either way
EDGE_INK_IN_OUTSKIRTS = 6
"""Most captions lie within this share of the frame from an edge, so there less will do."""
STEMS = 7
"""The fewest columns with ink both at the baseline and at the top."""

_STROKE = 256  # a window's count is its ink, plus this for each stroke
_REACH = 3
_PAD = 2


def exclude_captions(thumbnail: Thumbnail, whole: Array) -> None:
    """`whole` holds every cell's levels, without a margin."""
    device, (_, down, across) = thumbnail.device, whole.shape
    ink, counts = thumbnail.plane(), thumbnail.plane(np.int16)
    device.run(mark_ink, (max(down - 2 * _REACH, 0), max(across - 2 * _REACH, 0)), whole, ink)
    device.run(count_ink, (down, across), ink, counts)
    device.run(clear_lines, (down, across // 4), ink, counts, down, across, thumbnail.levels)


@inline
def lighter_side(whole: Array, y: int, x: int, dy: int, dx: int) -> tuple[int, int]:
    """In whiteness, and in green."""
    return (
        max(whiteness_at(whole, y - dy, x - dx), whiteness_at(whole, y + dy, x + dx)),
        max(int(whole[GREEN, y - dy, x - dx]), int(whole[GREEN, y + dy, x + dx])),
    )


@kernel()
def mark_ink(row: int, column: int, whole: Array, ink: Array) -> None:
    """Green shows yellow letters, and whiteness shows white ones on bright tissue."""
    y, x = row + _REACH, column + _REACH
    a, b = lighter_side(whole, y, x, 0, _REACH), lighter_side(whole, y, x, _REACH, 0)
    c, d = lighter_side(whole, y, x, 2, 2), lighter_side(whole, y, x, 2, -2)
    white, green = min(a[0], b[0], c[0], d[0]), min(a[1], b[1], c[1], d[1])
    is_white = int(whole[PEAK, y, x]) > max(INK_LEVEL, white + WHITE_CONTRAST)
    is_yellow = int(whole[GREEN, y, x]) > max(INK_LEVEL, green + YELLOW_CONTRAST)
    ink[y + MARGIN, x + MARGIN] = is_white | is_yellow


@kernel(cost=4)
def count_ink(row: int, column: int, ink: Array, counts: Array) -> None:
    y, left = row + MARGIN, column + MARGIN - HALF_WINDOW
    count = 0.0
    for k in sweep(2 * HALF_WINDOW + 1):
        here, before = int(ink[y, left + k]), int(ink[y, left + k - 1])
        count += float(here + _STROKE * int(here > before))
    counts[y, column + MARGIN] = int(count)


@inline
def is_edge(counts: Array, y: int, x: int, outwards: int, least_ink: int) -> bool:
    """Whether ink stops here: mostly by the next row, or wholly by the one after."""
    ink, strokes = int(counts[y, x]) & (_STROKE - 1), int(counts[y, x]) >> 8
    if ink < least_ink or strokes < EDGE_STROKES:
        return False
    first = int(counts[y + outwards, x]) & (_STROKE - 1)
    second = int(counts[y + 2 * outwards, x]) & (_STROKE - 1)
    return 3 * first <= ink or (second == 0 and 2 * first <= ink)


@inline
def line_height(counts: Array, baseline: int, x: int, least_ink: int) -> int:
    """0 unless strokes run unbroken from the baseline to an edge above it."""
    if is_edge(counts, baseline, x, 1, least_ink):
        for height in range(2, HIGHEST + 1):
            y = baseline + 1 - height
            if int(counts[y, x]) < 2 * _STROKE:
                break
            if height >= LOWEST and is_edge(counts, y, x, -1, least_ink):
                return int(height)
    return 0


@inline
def line_end(ink: Array, top: int, bottom: int, start: int, step: int, gap: int) -> int:
    """The last column with ink in these rows that is reached with no gap wider than `gap`.

    It stops after a few letters: the next window goes on, unless this was only rough tissue.
    """
    end, x = int(start), int(start)
    reach = max(2 * HALF_WINDOW, 6 * gap)
    first, last = max(x - reach, _REACH), min(x + reach, ink.shape[1] - 1 - _REACH)
    while abs(x - end) <= gap and first < x < last:
        x += step
        for y in range(top, bottom + 1):
            end = x if ink[y, x] != 0 else end
    return end


@inline
def clear_box(levels: Array, top: int, bottom: int, left: int, right: int) -> None:
    for channel in range(WHITENESS + 1):
        for y in range(top - _PAD, bottom + _PAD + 1):
            for x in range(left - _REACH, right + _REACH + 1):
                levels[channel, y, x] = 0


@kernel(cost=4)
def clear_lines(
    row: int, window: int, ink: Array, counts: Array, down: int, across: int, levels: Array
) -> None:
    column = 4 * window  # neighbouring windows say much the same
    y, x = row + MARGIN, column + MARGIN
    inwards = min(min(row, down - row) / down, min(column, across - column) / across)
    height = line_height(counts, y, x, EDGE_INK if inwards > OUTSKIRTS else EDGE_INK_IN_OUTSKIRTS)
    if height == 0 or row - height < _REACH or row + 1 >= down - _REACH:
        return  # no line, or the frame's edge only cuts some glints off straight
    top, first, stems = y + 1 - height, 0, 0
    for qx in range(x - HALF_WINDOW, x + HALF_WINDOW + 1):
        if (int(ink[y, qx]) | int(ink[y - 1, qx])) & (int(ink[top, qx]) | int(ink[top + 1, qx])):
            stems += 1
            first = qx if stems <= STEMS >> 1 else first
    if stems < STEMS:
        return
    left, right = line_end(ink, top, y, first, -1, height), line_end(ink, top, y, first, 1, height)
    clear_box(levels, top, y + 1, left, right)

    # A caption's short lines are too weak to be found alone. Beside this one, strokes will do.
    leading, run = min(4 * height, MARGIN - 2 * _PAD), 0
    for qy in range(top - leading, y + leading + 1):
        run = run + 1 if int(counts[qy, x]) >= 2 * _STROKE else 0
        if max(height - 2, 3) <= run <= height + _PAD and not top <= qy <= y:
            start = line_end(ink, qy + 1 - run, qy, left, -1, height)
            end = line_end(ink, qy + 1 - run, qy, right, 1, height)
            clear_box(levels, qy - run, qy + 1, start, end)
