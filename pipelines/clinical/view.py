"""Finds the field of view: what is left after walking in from all four edges up to solid tissue."""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Device
from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.thumbnail import (
    BLUE,
    GREEN,
    MARGIN,
    PEAK,
    RED,
    WHITENESS,
    Thumbnail,
    cell_size,
    shrink,
    with_margin,
)
from deglare.pipelines.frame import Frame
from deglare.pipelines.preset import IN_VIEW
from deglare.pipelines.tiles import no_tiles

BORDER_LEVEL = 28.5
"""The brightest that a border gets: video black is 16, and capture cards add a little."""
SOLID_RUN = 14
"""Lit cells in a row that no letter is as wide and as tall as."""

FIRST, END = range(2)


@dataclass(frozen=True)
class View:
    cell: int
    whole: Array
    """Every cell's levels, the border's too."""
    rows: Array
    """For each row of cells, the FIRST column in view and the one past the END."""
    columns: Array


def find_view(frame: Frame) -> View:
    device, pixels, cell = frame.device, frame.pixels, cell_size(frame.shape)
    if frame.has_transparency:
        pixels = device.empty(pixels.shape, pixels.dtype)
        device.run(black_out, pixels.shape, frame.pixels, frame.opaque, pixels)
    whole = shrink(frame, pixels, cell)
    _, down, across = whole.shape
    rows, columns = device.empty((2, down), np.int32), device.empty((2, across), np.int32)
    device.run(find_spans, (1, down + across), whole, rows, columns)
    return View(cell, whole, rows, columns)


def thumbnail_of(device: Device, view: View, tally: Array) -> Thumbnail:
    cells = view.whole.shape[1:]
    tiles = no_tiles(device, with_margin(cells))
    levels = device.zeros((WHITENESS + 1, *tiles.shape), np.uint8)
    device.run(keep_view, cells, view.whole, view.rows, view.columns, levels)
    device.run(survey_tiles, tiles.active.shape, levels, tiles.active, tally)
    return Thumbnail(device, view.cell, levels, tiles, tally)


@inline
def spanned(rows: Array, columns: Array, y: int, x: int) -> bool:
    left, right = int(rows[FIRST, y]), int(rows[END, y])
    top, bottom = int(columns[FIRST, x]), int(columns[END, x])
    return (left <= x) & (x < right) & (top <= y) & (y < bottom)


@kernel()
def black_out(y: int, x: int, pixels: Array, opaque: Array, shown: Array) -> None:
    shown[y, x] = int(pixels[y, x]) if opaque[y, x // 3] else 0


@inline
def brightest(levels: Array, y: int, x: int) -> int:
    return max(int(levels[RED, y, x]), int(levels[GREEN, y, x]), int(levels[BLUE, y, x]))


@inline
def steps_to_tissue(levels: Array, y: int, x: int, dy: int, dx: int, length: int) -> int:
    """How far from (y, x) the first solid run of lit cells starts; `length` if there is none."""
    run = 0
    for step in range(length):
        lit = float(brightest(levels, y + step * dy, x + step * dx)) > BORDER_LEVEL
        run = run + 1 if lit else 0
        if run == min(SOLID_RUN, length):
            return int(step + 1 - run)
    return int(length)


@kernel(cost=100)
def find_spans(_: int, line: int, levels: Array, rows: Array, columns: Array) -> None:
    down, across = levels.shape[1], levels.shape[2]
    if line < down:
        rows[FIRST, line] = steps_to_tissue(levels, line, 0, 0, 1, across)
        rows[END, line] = across - steps_to_tissue(levels, line, across - 1, 0, -1, across)
    else:
        x = line - down
        columns[FIRST, x] = steps_to_tissue(levels, 0, x, 1, 0, down)
        columns[END, x] = down - steps_to_tissue(levels, down - 1, x, -1, 0, down)


@kernel(cost=2)
def keep_view(y: int, x: int, whole: Array, rows: Array, columns: Array, levels: Array) -> None:
    """Pure black is left out too: it is transparent, or drawn."""
    inside = int(spanned(rows, columns, y, x) & (brightest(whole, y, x) > 0))
    r, g, b = int(whole[RED, y, x]), int(whole[GREEN, y, x]), int(whole[BLUE, y, x])
    row, column = y + MARGIN, x + MARGIN
    levels[RED, row, column] = inside * max(r, 1)
    levels[GREEN, row, column] = inside * max(g, 1)
    levels[BLUE, row, column] = inside * max(b, 1)
    levels[PEAK, row, column] = inside * max(int(whole[PEAK, y, x]), 1)
    levels[WHITENESS, row, column] = inside * max(min(r, g, b), 1)


@kernel(cost=20)
def survey_tiles(row: int, column: int, levels: Array, active: Array, tally: Array) -> None:
    count = 0
    for y in range(TILE_HEIGHT):
        for x in range(TILE_WIDTH):
            count += min(int(levels[PEAK, row * TILE_HEIGHT + y, column * TILE_WIDTH + x]), 1)
    active[row, column] = count > 0
    if count > 0:
        atomic_add(tally, IN_VIEW, count)
