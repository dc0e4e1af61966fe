"""Stage 1, the scene: what holds for a whole frame, starting with its field of view.

A cell is in view if solid tissue lies on both sides of it, along its row or its column. So a dark
lumen is, and a border with its captions is not.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, atomic_max, inline, kernel
from deglare.pipelines.clinical.thumbnail import BLUE, GREEN, RED, Thumbnail

BORDER_LEVEL = 28.5
"""The brightest that a border gets: video black is 16, and capture cards add a little."""
SOLID_RUN = 14
"""Lit cells in a row that no letter is as wide and as tall as."""


@dataclass(frozen=True)
class Scene:
    """Small arrays on the device. All but the view are learnt from the guide's evidence."""

    view: Array
    """True on the cells in the field of view."""
    white: Array
    """The level at which the camera clips. Read it with `light.headroom`."""
    lamp: Array
    """Read it with `light.lamp_colour`."""
    mixture: Array
    """What sure glare looks like here."""
    candidates: Tiles
    """Of cells, where there may be glare."""


def find_view(thumbnail: Thumbnail) -> Array:
    device, (down, across) = thumbnail.device, thumbnail.shape
    depths, view = (
        device.zeros((2 * (down + across),), np.int32),
        device.empty((down, across), bool),
    )
    probes = -(-max(down, across) // SOLID_RUN)
    device.run(find_depths, (probes, *depths.shape), thumbnail.levels, depths)
    device.run(mark_view, thumbnail.shape, depths, view)
    return view


@inline
def brightest(levels: Array, y: int, x: int) -> int:
    return max(int(levels[RED, y, x]), int(levels[GREEN, y, x]), int(levels[BLUE, y, x]))


@inline
def is_lit(levels: Array, look: int, step: int, length: int) -> bool:
    line, at = look >> 1, length - 1 - step if look & 1 else step
    is_row = line < levels.shape[1]
    level = brightest(levels, line if is_row else at, at if is_row else line - levels.shape[1])
    return float(level) > BORDER_LEVEL


@kernel()
def find_depths(probe: int, look: int, levels: Array, depths: Array) -> None:
    """Rows and then columns, each from both ends: the cells from the first solid run onwards.

    Probes lie a run apart, so that every run holds one.
    """
    length = levels.shape[2] if (look >> 1) < levels.shape[1] else levels.shape[1]
    start, solid = probe * SOLID_RUN, min(SOLID_RUN, length)
    earliest = max(start - solid + 1, 0)
    # A stale depth only costs a look.
    if start < length and depths[look] < length - earliest and is_lit(levels, look, start, length):
        first, end = int(start), int(start + 1)
        while first > earliest and is_lit(levels, look, first - 1, length):
            first -= 1
        while end < min(first + solid, length) and is_lit(levels, look, end, length):
            end += 1
        if end == first + solid:
            atomic_max(depths, look, length - first)


@kernel()
def mark_view(y: int, x: int, depths: Array, view: Array) -> None:
    row, column = 2 * y, 2 * (view.shape[0] + x)
    in_row = (view.shape[1] - int(depths[row]) <= x) & (x < int(depths[row + 1]))
    in_column = (view.shape[0] - int(depths[column]) <= y) & (y < int(depths[column + 1]))
    view[y, x] = in_row | in_column
