"""Turns a caller's mask into holes: exactly its pixels, wherever they lie."""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.holes import HOLE, IGNORED, Holes, note_holes
from deglare.pipelines.clinical.thumbnail import MARGIN, pixels_of, with_margin
from deglare.pipelines.clinical.view import BORDER_LEVEL, View, spanned
from deglare.pipelines.frame import Frame, colour_at, is_set, store_colour

SEED = 100
"""What a masked cell counts as, in levels of excess whiteness."""

_SAMPLES = 3  # the border's sums are red, green and blue, then this


@dataclass(frozen=True)
class GivenHoles:
    seeds: Array
    """A thumbnail plane: SEED where a cell holds a hole."""
    border: Array
    """Sums from which the border's colour follows."""


def open_given(frame: Frame, view: View, mask: Array, holes: Holes) -> GivenHoles:
    """Masked pixels on a border stay out of the fill, which would paint tissue there."""
    device, cells = frame.device, view.whole.shape[1:]
    given = GivenHoles(device.zeros(with_margin(cells), np.uint8), device.zeros((4,), np.int32))
    edges = frame.pixels, frame.white, frame.opaque, mask, holes.roles
    device.run(sample_border, cells, *edges, view.cell, given.border)
    spans = view.cell, view.rows, view.columns
    opened = holes.roles, holes.tiles.active, holes.half_tiles.active, given.seeds
    device.run(mark_given, cells, mask, *spans, given.border, *opened)
    return given


def paint_border(frame: Frame, view: View, mask: Array, given: GivenHoles, filled: Array) -> None:
    spans = view.cell, view.rows, view.columns
    frame.device.run(paint, view.whole.shape[1:], mask, *spans, given.border, frame.white, filled)


@inline
def on_border(rows: Array, columns: Array, border: Array, row: int, column: int) -> bool:
    return not spanned(rows, columns, row, column) and int(border[_SAMPLES]) > 0


@kernel()
def sample_border(
    row: int,
    column: int,
    pixels: Array,
    white: float,
    opaque: Array,
    mask: Array,
    roles: Array,
    cell: int,
    border: Array,
) -> None:
    """A border is flat, so one pixel of every sixteenth cell is enough."""
    y, x = row * cell, column * cell
    if (row | column) & 3 == 0 and roles[y, x] == IGNORED and not mask[y, x]:
        r, g, b = colour_at(pixels, white / 255.0, y, x)
        if max(r, g, b) < BORDER_LEVEL and is_set(opaque, y, x):
            atomic_add(border, 0, int(r + 0.5))
            atomic_add(border, 1, int(g + 0.5))
            atomic_add(border, 2, int(b + 0.5))
            atomic_add(border, _SAMPLES, 1)


@kernel(cost=10)
def mark_given(
    row: int,
    column: int,
    mask: Array,
    cell: int,
    rows: Array,
    columns: Array,
    border: Array,
    roles: Array,
    active: Array,
    half_active: Array,
    seeds: Array,
) -> None:
    top, bottom = pixels_of(row + MARGIN, cell, mask.shape[0])
    left, right = pixels_of(column + MARGIN, cell, mask.shape[1])
    is_border, masked = on_border(rows, columns, border, row, column), False
    for y in range(top, bottom):
        for x in range(left, right):
            if mask[y, x]:
                roles[y, x] = IGNORED if is_border else HOLE
                masked = True
    if masked:
        note_holes(active, half_active, top, left, bottom, right)
        seeds[row + MARGIN, column + MARGIN] = SEED


@kernel(cost=4)
def paint(
    row: int,
    column: int,
    mask: Array,
    cell: int,
    rows: Array,
    columns: Array,
    border: Array,
    white: float,
    filled: Array,
) -> None:
    if not on_border(rows, columns, border, row, column):
        return
    top, bottom = pixels_of(row + MARGIN, cell, mask.shape[0])
    left, right = pixels_of(column + MARGIN, cell, mask.shape[1])
    unit = 1.0 / (255.0 * float(border[_SAMPLES]))
    colour = float(border[0]) * unit, float(border[1]) * unit, float(border[2]) * unit
    for y in range(top, bottom):
        for x in range(left, right):
            if mask[y, x]:
                store_colour(filled, white, y, x, colour)
