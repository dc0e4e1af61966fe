"""A small copy of the frame, on which everything slow is estimated.

It has about the same number of cells whatever the frame's size, so a length in cells is a share of
the frame. Its planes have a margin, so that kernels read their neighbours without a test.
"""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
from numpy.typing import DTypeLike

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Device, Shape, Tiles, cells_across
from deglare.gpu.language import Arguments, Array, Kernel, inline, kernel, sweep
from deglare.pipelines.frame import Colour, Frame, clamp, colour_at
from deglare.pipelines.preset import IN_VIEW

MOST_CELLS = 480 * 360
MOST_CELLS_ACROSS = 1024
MARGIN = 32
"""A whole number of tiles, and more than any kernel reaches."""
TYPICAL_VIEW = 290.0
"""Lengths in cells are stated for a view as large as a square of this side."""

RED, GREEN, BLUE, PEAK, WHITENESS = range(5)
"""Whiteness is min(R, G, B), the most white light that a colour can hold. PEAK is a cell's
whitest pixel, so that a glint smaller than a cell still shows."""


@dataclass(frozen=True)
class Thumbnail:
    device: Device
    cell: int
    """A cell's side, in pixels."""
    levels: Array
    """uint8 planes, RED to WHITENESS. All are 0 outside the view, and at least 1 in it."""
    tiles: Tiles
    """Where the view is."""
    tally: Array
    """The frame's counts, from which kernels read the view's size and the lamp's colour."""

    def plane(self, dtype: DTypeLike = np.uint8, *depth: int) -> Array:
        return self.device.zeros((*depth, *self.tiles.shape), dtype)

    def run(
        self, kernel: Kernel[Arguments], /, *arguments: Arguments.args, **_: Arguments.kwargs
    ) -> None:
        self.device.run(kernel, self.tiles, *arguments, **_)


def cell_size(shape: Shape) -> int:
    return ceil(max(sqrt(shape[0] * shape[1] / MOST_CELLS), max(shape) / MOST_CELLS_ACROSS))


def with_margin(cells: Shape) -> Shape:
    down, across = cells_across(cells, TILE_HEIGHT, TILE_WIDTH)
    return down * TILE_HEIGHT + 2 * MARGIN, across * TILE_WIDTH + 2 * MARGIN


def shrink(frame: Frame, pixels: Array, cell: int) -> Array:
    """RED to PEAK of every cell, with no margin. Rows go first: that pass sees every pixel."""
    device, cells = frame.device, cells_across(frame.shape, cell, cell)
    rows = device.empty((4, cells[0], frame.shape[1]), np.uint8)
    device.run(merge_rows, rows.shape[1:], pixels, frame.white, cell, rows)
    if cell == 1:
        return rows
    levels = device.empty((4, *cells), np.uint8)
    device.run(merge_columns, cells, rows, cell, levels)
    return levels


@inline
def view_scale(tally: Array) -> float:
    """What to multiply a length by, for this view."""
    return clamp(sqrt(float(tally[IN_VIEW])) / TYPICAL_VIEW, 0.25, 1.5)


@inline
def level_at(levels: Array, channel: int, y: int, x: int) -> float:
    return float(levels[channel, y, x]) * (1.0 / 255.0)


@inline
def cell_colour(levels: Array, y: int, x: int) -> Colour:
    return level_at(levels, RED, y, x), level_at(levels, GREEN, y, x), level_at(levels, BLUE, y, x)


@inline
def whiteness_at(levels: Array, y: int, x: int) -> int:
    """In levels, of any planes that start with red, green and blue."""
    return min(int(levels[RED, y, x]), int(levels[GREEN, y, x]), int(levels[BLUE, y, x]))


@inline
def peak_in_row(levels: Array, y: int, x: int) -> int:
    return max(int(levels[PEAK, y, x - 1]), int(levels[PEAK, y, x]), int(levels[PEAK, y, x + 1]))


@inline
def peak_beside(levels: Array, y: int, x: int) -> int:
    """The whitest pixel in a cell and its eight neighbours."""
    above, below = peak_in_row(levels, y - 1, x), peak_in_row(levels, y + 1, x)
    return max(above, peak_in_row(levels, y, x), below)


@inline
def in_view(levels: Array, y: int, x: int) -> bool:
    return int(levels[PEAK, y, x]) != 0


@inline
def white_if_outside(level: int) -> int:
    """Nothing stands out against white, so the edge of the view is never taken for glare."""
    return level if level != 0 else 255


@inline
def pixels_of(index: int, cell: int, size: int) -> tuple[int, int]:
    """The range of pixels, along one axis of `size`, under a cell of a plane with margin."""
    return (index - MARGIN) * cell, min((index - MARGIN + 1) * cell, size)


@inline
def interpolated(plane: Array, cell: int, y: int, x: int) -> float:
    """A plane's value under a pixel, bilinear between the centres of cells."""
    row = (float(y) + 0.5) / float(cell) + (float(MARGIN) - 0.5)
    column = (float(x) + 0.5) / float(cell) + (float(MARGIN) - 0.5)
    top, left = int(row), int(column)
    down, across = row - float(top), column - float(left)
    upper = float(plane[top, left]) * (1.0 - across) + float(plane[top, left + 1]) * across
    lower = float(plane[top + 1, left]) * (1.0 - across) + float(plane[top + 1, left + 1]) * across
    return upper + (lower - upper) * down


@kernel(cost=6)
def merge_rows(row: int, x: int, pixels: Array, white: float, cell: int, rows: Array) -> None:
    count = min(cell, pixels.shape[0] - row * cell)
    red, green, blue, peak = 0.0, 0.0, 0.0, 0.0
    for k in sweep(count):
        r, g, b = colour_at(pixels, 1.0, row * cell + k, x)
        red, green, blue, peak = red + r, green + g, blue + b, max(peak, min(r, g, b))
    unit, half = 255.0 / white, 0.501  # just over a half: ties round alike on every device
    rows[RED, row, x] = int(red * unit / float(count) + half)
    rows[GREEN, row, x] = int(green * unit / float(count) + half)
    rows[BLUE, row, x] = int(blue * unit / float(count) + half)
    rows[PEAK, row, x] = int(peak * unit + half)


@kernel(cost=10)
def merge_columns(row: int, column: int, rows: Array, cell: int, levels: Array) -> None:
    count = min(cell, rows.shape[2] - column * cell)
    red, green, blue, peak = 0, 0, 0, 0
    for x in range(column * cell, column * cell + count):
        red += int(rows[RED, row, x])
        green += int(rows[GREEN, row, x])
        blue += int(rows[BLUE, row, x])
        peak = max(peak, int(rows[PEAK, row, x]))
    levels[RED, row, column] = int(red / count + 0.499)  # ties go down here, and up in the rows
    levels[GREEN, row, column] = int(green / count + 0.499)
    levels[BLUE, row, column] = int(blue / count + 0.499)
    levels[PEAK, row, column] = peak
