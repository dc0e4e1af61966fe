"""Grows the mask over the glare's rim, into the holes that the fill replaces.

A rim left in place seeds the fill, and a ghost stays. It has two parts: the skirt, where the light
fades out, and the dark halo that a camera's sharpening draws. Plain dilation would smear the tissue
between dense glints, so a pixel joins only on its own evidence, and may change only as much as the
glare beside it can account for.
"""

from math import sqrt

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.holes import IGNORED, Holes, hole_allowing, note_holes
from deglare.pipelines.clinical.mask import ON_GLARE, TOUCHING, TWO_AWAY
from deglare.pipelines.clinical.thumbnail import (
    WHITENESS,
    Thumbnail,
    cell_colour,
    in_view,
    pixels_of,
    whiteness_at,
)
from deglare.pipelines.clinical.view import BORDER_LEVEL, brightest
from deglare.pipelines.frame import TINY, Colour, Frame, clamp, colour_at

GLOW_SIGMA = 2.0
"""The glow is the glare's excess, in levels, blurred by this: what a skirt could hold."""
FAINTEST_GLOW = 0.25
CHANGE_PER_GLOW = 30.0
ROUGHNESS_RESTRAINT = 60.0
"""Rough tissue hides a skirt and has more to lose, so there the rim may change less."""

LOOK_OUTWARDS = 2.0
"""Skirt and halo are measured against what lies this many cells further from the glare."""
MOST_RELIEF = 0.1
MOST_SHADING = 0.45
"""Shading lifts the weakest channel by its share of the strongest's gain; a skirt lifts it more."""
SKIRT_RISE = 0.009
SKIRT_DOUBT = 0.03
"""Divided by the glow, and added to the rise: the fainter the glow, the more is asked."""
HALO_DEPTH = 0.015
HALO_DOUBT = 0.2
"""The same for the strongest channel's dip. Vessels dip in the others; a halo, or the grey that
JPEG spreads from a highlight, in this one."""
HALO_PER_ROUGHNESS = 0.8
DEEPEST_SHADE = 0.2
PURPLE_FRINGE = 0.04
"""A lens draws a purple fringe: a gain of blue over green beyond this counts as halo too."""

UNLIKE = 0.03
VIVID_CHROMA = 0.61
VIVID_CONTRAST = 0.35
"""A colour this pure, and this far from the tissue's, was drawn. Red may be blood, and is not."""


def open_rims(
    frame: Frame,
    thumbnail: Thumbnail,
    holes: Holes,
    *,
    tissue: Array,
    roughness: Array,
    glow: Array,
    nearness: Array,
) -> None:
    cells = thumbnail.cell, thumbnail.levels, tissue, roughness, glow
    opened = holes.roles, holes.tiles.active, holes.half_tiles.active
    thumbnail.run(mark_holes, frame.pixels, frame.white, nearness, *cells, *opened)


@inline
def nearest_whole(value: float) -> int:
    return int(value + 1024.5) - 1024


@inline
def tissue_range(
    levels: Array, tissue: Array, row: int, column: int, down: float, across: float
) -> tuple[float, float]:
    """The tissue's weakest and strongest channel.

    The background can be off by more than a skirt is high; a cell further out corrects it.
    """
    y = row - nearest_whole(LOOK_OUTWARDS * down)
    x = column - nearest_whole(LOOK_OUTWARDS * across)
    relief = (int(levels[WHITENESS, y, x]) - whiteness_at(tissue, y, x)) / 255
    weakest = whiteness_at(tissue, row, column) / 255 + clamp(relief, -MOST_RELIEF, MOST_RELIEF)
    strongest = brightest(tissue, row, column) + brightest(levels, y, x) - brightest(tissue, y, x)
    return weakest, strongest / 255


@inline
def allowance(
    colour: Colour,
    tissue: Colour,
    nearness: int,
    rise: float,
    dip: float,
    glow: float,
    limit: float,
) -> float:
    """How much a pixel may change: 0 if it is tissue, and -1 if it is a drawn mark."""
    r, g, b = colour
    dr, dg, db = r - tissue[0], g - tissue[1], b - tissue[2]
    unlike = max(abs(dr), abs(dg), abs(db))
    skirt = rise * glow > SKIRT_DOUBT
    halo = dip * glow > HALO_DOUBT
    beside = (nearness == TOUCHING) | ((nearness == TWO_AWAY) & (unlike > UNLIKE))
    drawn = (max(g, b) - min(r, g, b) > VIVID_CHROMA) & (unlike > VIVID_CONTRAST)
    change = 1.0 if beside else limit * glow if skirt | halo else 0.0
    return 1.0 if nearness == ON_GLARE else -1.0 if drawn else change


@kernel(cost=20)
def mark_holes(
    row: int,
    column: int,
    pixels: Array,
    white: float,
    nearness: Array,
    cell: int,
    levels: Array,
    tissue: Array,
    roughness: Array,
    glow: Array,
    roles: Array,
    active: Array,
    half_active: Array,
) -> None:
    if glow[row, column] < FAINTEST_GLOW:
        return
    height, width = roles.shape[0], roles.shape[1]
    top, bottom = pixels_of(row, cell, height)
    left, right = pixels_of(column, cell, width)
    # Across a cell the glow is taken as a plane. Its slope points towards the glare.
    down = (glow[row + 1, column] - glow[row - 1, column]) / float(2 * cell)
    across = (glow[row, column + 1] - glow[row, column - 1]) / float(2 * cell)
    corner = glow[row, column] - 0.5 * float(cell - 1) * (down + across)
    unit = 1.0 / (sqrt(down * down + across * across) + TINY)
    weakest, strongest = tissue_range(levels, tissue, row, column, down * unit, across * unit)
    shading = min(weakest / max(strongest, 0.01), MOST_SHADING)
    usual = brightest(tissue, row, column) / 255
    halo_level = clamp(strongest, usual - DEEPEST_SHADE, usual)  # the cell further out may be halo
    halo_level -= HALO_DEPTH + HALO_PER_ROUGHNESS * roughness[row, column]
    # A pixel is judged by its neighbour on the glare's side, so that the hole ends past the rim.
    inwards = max(0.5 * float(cell), 1.0) * unit
    dy, dx = nearest_whole(inwards * down), nearest_whole(inwards * across)
    limit = CHANGE_PER_GLOW / 255.0 / (1.0 + ROUGHNESS_RESTRAINT * roughness[row, column])
    under, is_tissue = cell_colour(tissue, row, column), in_view(levels, row, column)

    opened = False
    for y in range(top, bottom):
        for x in range(left, right):
            r, g, b = colour_at(pixels, white, y, x)
            qy, qx = min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)
            inner = colour_at(pixels, white, qy, qx)
            low, high = min(inner[0], inner[1], inner[2]), max(inner[0], inner[1], inner[2])
            rise = low - weakest - shading * (high - strongest) - SKIRT_RISE
            purple = inner[2] - inner[1] - (under[2] - under[1]) - PURPLE_FRINGE
            dip = max(halo_level - min(max(r, g, b), high), purple)
            here = max(corner + down * float(y - top) + across * float(x - left), 0.0)
            change = allowance((r, g, b), under, int(nearness[y, x]), rise, dip, here, limit)
            role = int(roles[y, x])
            is_border = (role == IGNORED) & (max(r, g, b) * 255.0 < BORDER_LEVEL)
            keep_out = (change < 0.0) | is_border | (not is_tissue)
            roles[y, x] = IGNORED if keep_out else hole_allowing(change) if change > 0.0 else role
            opened |= (change > 0.0) & (not keep_out)
    if opened:
        note_holes(active, half_active, top, left, bottom, right)
