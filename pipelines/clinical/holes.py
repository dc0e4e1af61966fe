"""Stage 4, the holes: which pixels a fill replaces, and which may feed it.

A hole is glare with its rim: the skirt where the light fades, a lens's colour fringe, and the dark
halo that sharpening draws. A rim left in place would seed the fill with a ghost or a stain.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import Tiles, cells_across
from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.clinical.edges import measure_edges, steepness
from deglare.pipelines.clinical.guide import HOLE, NEVER, THING
from deglare.pipelines.clinical.highlights import SURE, VERDICT
from deglare.pipelines.clinical.light import white_excess
from deglare.pipelines.clinical.mask import Mask
from deglare.pipelines.clinical.nearby import largest_nearby
from deglare.pipelines.clinical.scene import BORDER_LEVEL
from deglare.pipelines.clinical.thumbnail import (
    Thumbnail,
    cell_colour,
    cell_under,
    footprint,
    interpolated,
)
from deglare.pipelines.clinical.tissue import tissue_at
from deglare.pipelines.frame import TINY, Frame, clamp, colour_at
from deglare.pipelines.tiles import activate, no_tiles, tiles_above

REPLACED, DISTRUSTED, IGNORED, KNOWN = -127, -1, 0, 1
"""A pixel's role. From DISTRUSTED to REPLACED it is solved for, and takes more of the fill."""
STENCIL_REACH = 2

RIM_REACH, HALO_REACH = 4, 2
"""In cells. A hole lies this near to a highlight that is sure, and its dark halo this near. What is
dark further off is a vessel or a crevice."""
SUSPECT, SPOILT = -0.8, 0.6
"""Log odds of damage from which a pixel feeds no fill, and from which it is wholly replaced."""
HALO_GAIN, MOST_HALO = 15.0, 2.3
"""They rise with the share of its tissue's strongest channel that a cell lacks. The guide draws a
wide halo too thin, and the rest of it would stain the fill."""
SOFT_EDGE, NARROWING, SKIRT = 0.8, 10.0, 0.08
"""The guide cannot see how sharp a frame is within a cell, and draws rims for a soft one. Where
glare's edges rise by more whiteness than this in a cell's width, those log odds fall at this rate,
but for cells that are this much whiter than their tissue."""
THING_ODDS = 1.0
"""Beside such log odds of a thing, nothing is replaced and nothing feeds a fill."""
EDGE = 2
"""The frame's outermost cells feed no fill: a border too thin to be found may lie there."""


@dataclass(frozen=True)
class Holes:
    roles: Array
    """int8."""
    tiles: Tiles
    half_tiles: Tiles
    """The same at half size."""


def open_holes(
    frame: Frame, thumbnail: Thumbnail, evidence: Array, tissue: Array, odds: Array, mask: Mask
) -> Holes:
    device, cell = frame.device, thumbnail.cell
    closest = largest_nearby(device, odds, VERDICT, reach=HALO_REACH)
    surest = largest_nearby(device, closest, 0, reach=RIM_REACH - HALO_REACH)
    things = largest_nearby(device, evidence, THING, reach=1)
    holes, spoilt = no_holes(frame, cell, things), device.empty((2, *thumbnail.shape))
    seen = thumbnail.levels, evidence, tissue, odds
    around = mask.beside, closest, surest, things
    device.run(
        weigh_damage, thumbnail.shape, *seen, *around, measure_edges(frame, mask), cell, spoilt
    )
    suspect = tiles_above(device, spoilt, 0, SUSPECT)
    device.run(open_cells, suspect, spoilt, cell, holes.tiles.active, holes.half_tiles.active)
    image = frame.pixels, frame.white, mask.pixels
    device.run(open_pixels, holes.tiles, *image, cell, spoilt, holes.roles)
    if frame.has_transparency:
        device.run(ignore_transparent, holes.tiles, frame.opaque, holes.roles)
    return holes


def left_unfilled(frame: Frame, mask: Mask, holes: Holes) -> Array:
    """Within the mask's tiles, whether a pixel is glare that no fill replaces whole."""
    left = frame.device.empty(frame.shape, np.bool_)
    frame.device.run(mark_unfilled, mask.tiles, mask.pixels, holes.roles, left)
    return left


def no_holes(frame: Frame, cell: int, things: Array) -> Holes:
    """Tissue is KNOWN. Cells where `things` has the odds of one are IGNORED."""
    device, shape = frame.device, frame.shape
    _, down, across = things.shape
    roles = cells = device.empty((down, across), np.int8)
    device.run(mark_tissue, cells.shape, things, cells)
    if cell > 1:
        rows, roles = device.empty((down, across * cell), np.int8), device.empty(shape, np.int8)
        device.run(repeat_columns, cells.shape, cells, cell, rows)
        device.run(repeat_rows, shape, rows, cell, roles)
    if frame.has_transparency:
        device.run(ignore_transparent, shape, frame.opaque, roles)
    return Holes(roles, no_tiles(device, shape), no_tiles(device, cells_across(shape, 2, 2)))


@inline
def share_replaced(role: int) -> float:
    return max(float(role - DISTRUSTED) / float(REPLACED - DISTRUSTED), 0.0)


@inline
def note_holes(active: Array, half: Array, top: int, left: int, bottom: int, right: int) -> None:
    """Activate, at both sizes, the tiles that the fill reads for a box that holds holes."""
    reach = STENCIL_REACH
    activate(active, top - reach, left - reach, bottom + reach, right + reach)
    bottom, right = (bottom + 1) >> 1, (right + 1) >> 1
    activate(half, (top >> 1) - reach, (left >> 1) - reach, bottom + reach, right + reach)


@kernel()
def mark_tissue(y: int, x: int, things: Array, cells: Array) -> None:
    inner = min(y, x, things.shape[1] - 1 - y, things.shape[2] - 1 - x) >= EDGE
    cells[y, x] = KNOWN if inner & (things[0, y, x] < THING_ODDS) else IGNORED


@kernel(cost=2)
def repeat_columns(y: int, x: int, cells: Array, cell: int, rows: Array) -> None:
    for k in sweep(cell):
        rows[y, x * cell + k] = cells[y, x]


@kernel()
def repeat_rows(y: int, x: int, rows: Array, cell: int, roles: Array) -> None:
    roles[y, x] = rows[cell_under(y, cell), x]


@kernel()
def ignore_transparent(y: int, x: int, opaque: Array, roles: Array) -> None:
    roles[y, x] = int(roles[y, x]) if opaque[y, x] else IGNORED


@kernel()
def weigh_damage(
    y: int,
    x: int,
    levels: Array,
    evidence: Array,
    tissue: Array,
    odds: Array,
    beside: Array,
    closest: Array,
    surest: Array,
    things: Array,
    edges: Array,
    cell: int,
    spoilt: Array,
) -> None:
    """The log odds that a cell is spoilt, and the most that doubt and things beside it allow."""
    verdict = float(odds[VERDICT, y, x]) if odds[VERDICT, y, x] > NEVER else float(surest[0, y, x])
    allowed = min(-NEVER if verdict > SURE else NEVER, THING_ODDS + SUSPECT - things[0, y, x])
    r, g, b = cell_colour(levels, y, x)
    r0, g0, b0 = tissue_at(tissue, y, x)
    halo = clamp(HALO_GAIN * (1.0 - max(r, g, b) / (max(r0, g0, b0) + TINY)), 0.0, MOST_HALO)
    halo = halo if closest[0, y, x] > SURE else 0.0
    pale = min(white_excess((r, g, b), (r0, g0, b0)) / SKIRT, 1.0)
    crisp = clamp(steepness(edges) * float(cell) - SOFT_EDGE, 0.0, 1.0)
    rim = evidence[HOLE, y, x] + halo - NARROWING * crisp * (1.0 - pale)
    damage = max(rim, min(beside[0, y, x], 2.0 * SPOILT))
    # What is spoilt and must stay is still suspect, so that it feeds no fill.
    spoilt[0, y, x] = clamp(damage, 4.0 * SUSPECT, max(allowed, SUSPECT + 0.01))
    spoilt[1, y, x] = allowed


@kernel(cost=2)
def open_cells(y: int, x: int, spoilt: Array, cell: int, active: Array, half_active: Array) -> None:
    if spoilt[0, y, x] > SUSPECT:
        top, left, bottom, right = footprint(y, x, cell)
        note_holes(active, half_active, top, left, bottom, right)


@kernel(cost=8)
def open_pixels(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    mask: Array,
    cell: int,
    spoilt: Array,
    roles: Array,
) -> None:
    odds, role = interpolated(spoilt, 0, cell, y, x), int(roles[y, x])
    allowed = spoilt[1, cell_under(y, cell), cell_under(x, cell)]
    odds = max(odds, allowed) if mask[y, x] else odds
    share = clamp((odds - SUSPECT - 0.02) / (SPOILT - SUSPECT), 0.0, 1.0)
    r, g, b = colour_at(pixels, white, y, x)
    is_border = (role == IGNORED) & (max(r, g, b) * 255.0 < BORDER_LEVEL)
    opens = (odds > SUSPECT) & (not is_border)
    roles[y, x] = DISTRUSTED - int(share * float(DISTRUSTED - REPLACED)) if opens else role


@kernel()
def mark_unfilled(y: int, x: int, mask: Array, roles: Array, left: Array) -> None:
    left[y, x] = (int(mask[y, x]) != 0) & (int(roles[y, x]) != REPLACED)
