"""Which pixels a fill replaces, which may feed it, and in which tiles it has work."""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import Tiles, cells_across
from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.view import END, FIRST, View, spanned
from deglare.pipelines.frame import Frame, clamp
from deglare.pipelines.tiles import activate, no_tiles

HOLE, IGNORED, KNOWN = -127, 0, 1
ALLOWANCE_STEPS = 127.0
STENCIL_REACH = 2


@dataclass(frozen=True)
class Holes:
    roles: Array
    """int8: KNOWN, IGNORED, or below that a hole: see `hole_allowing`."""
    tiles: Tiles
    half_tiles: Tiles
    """The same at half size."""


def no_holes(frame: Frame, view: View) -> Holes:
    """Tissue is KNOWN; the border, and the cells that straddle its edge, are IGNORED."""
    device, shape = frame.device, frame.shape
    across, down = device.empty((2, shape[0]), np.int32), device.empty((2, shape[1]), np.int32)
    roles, cell = device.empty(shape, np.int8), view.cell
    device.run(spans_in_pixels, (1, max(shape)), view.rows, view.columns, cell, across, down)
    device.run(mark_tissue, shape, across, down, roles)
    if frame.has_transparency:
        device.run(ignore_transparent, shape, frame.opaque, roles)
    return Holes(roles, no_tiles(device, shape), no_tiles(device, cells_across(shape, 2, 2)))


@inline
def hole_allowing(change: float) -> int:
    """The role of a hole that the fill may change by at most this much."""
    return -int(clamp(change * ALLOWANCE_STEPS + 0.5, 1.0, ALLOWANCE_STEPS))


@inline
def allowed_change(role: int) -> float:
    return 9.0 if role == HOLE else float(-role) / ALLOWANCE_STEPS


@inline
def note_holes(active: Array, half: Array, top: int, left: int, bottom: int, right: int) -> None:
    """Activate, at both sizes, the tiles that the fill reads for a box that holds holes."""
    reach = STENCIL_REACH
    activate(active, top - reach, left - reach, bottom + reach, right + reach)
    bottom, right = (bottom + 1) >> 1, (right + 1) >> 1
    activate(half, (top >> 1) - reach, (left >> 1) - reach, bottom + reach, right + reach)


@inline
def store_inner_span(spans: Array, cells: int, cell: int, line: int, inner: Array) -> None:
    """A span of cells in pixels, less a cell at each end that meets a border."""
    if line < inner.shape[1]:
        first, end = int(spans[FIRST, line // cell]), int(spans[END, line // cell])
        inner[FIRST, line] = (first + int(first > 0)) * cell
        inner[END, line] = (end - int(end < cells)) * cell


@kernel()
def spans_in_pixels(
    _: int, line: int, rows: Array, columns: Array, cell: int, across: Array, down: Array
) -> None:
    store_inner_span(rows, columns.shape[1], cell, line, across)
    store_inner_span(columns, rows.shape[1], cell, line, down)


@kernel()
def mark_tissue(y: int, x: int, across: Array, down: Array, roles: Array) -> None:
    roles[y, x] = spanned(across, down, y, x)


@kernel()
def ignore_transparent(y: int, x: int, opaque: Array, roles: Array) -> None:
    roles[y, x] = int(roles[y, x]) if opaque[y, x] else IGNORED
