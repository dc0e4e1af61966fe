"""Finds where sheen lies once the holes are filled, and so where light may be subtracted."""

from typing import NamedTuple

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.clinical.guide import HOLE, LIT, NEVER, THING
from deglare.pipelines.clinical.light import NOISE, SHOULDER, headroom, linear
from deglare.pipelines.clinical.nearby import largest_nearby
from deglare.pipelines.clinical.thumbnail import Thumbnail, pixels_of
from deglare.pipelines.clinical.tissue import tissue_at
from deglare.pipelines.frame import Colour, Frame, clamp, colour_at
from deglare.pipelines.tiles import activate, no_tiles, tiles_above

FAINT_LIGHT = -4.0
SKIRT_REACH = 8
"""A cell is veiled if its log odds of light are above those, and sheen is likely within reach."""
LAMP_LIKE, LAMP_WEIGHT = 0.56, 10.0
"""Sheen adds about as much light to every channel, and a plaque does not. A cell's log odds rise
at this rate with the ratio of its least gain to its greatest."""
STRONGEST, THING_FREE = 0.3, -1.0
"""A cell bars the veil within reach if it has gained more linear light than sheen brings, or has
higher log odds of a thing. Where a channel clips, any gain bars it: a pale nodule would pass for
the lamp's light there. So does what is burnt out, which would only turn grey."""
INTACT = 0.0
"""A cell with higher log odds of damage is no sign of sheen. It shows a fill, or a spot that was
too doubtful to fill."""
FADE = 6
"""Cells over which the veil ends. A step would draw the reach's square on the tissue."""
SAMPLE_REACH = 14
"""Cells. From so far, clean tissue may tell what lies under the sheen."""

_BARRED = 99.0


class Sheen(NamedTuple):
    window: Array
    """The share of each cell's excess light that counts as sheen."""
    colours: Array
    """Of the filled image's cells, as planes."""
    tiles: Tiles
    """Where those two are valid, and the window may be open."""
    surroundings: Tiles
    """The same, and all within SAMPLE_REACH."""


def find_sheen(
    filled: Frame, thumbnail: Thumbnail, white: Array, evidence: Array, tissue: Array, bias: float
) -> Sheen:
    device, cells = thumbnail.device, thumbnail.shape
    lit = tiles_above(device, evidence, LIT, FAINT_LIGHT)
    odds, colours = device.zeros((1, *cells)), device.empty((3, *cells))
    device.run(colour_cells, lit, filled.pixels, filled.white, thumbnail.cell, evidence, colours)
    device.run(weigh_sheen, lit, colours, evidence, tissue, white, odds)
    surest = largest_nearby(device, odds, 0, reach=SKIRT_REACH)
    allowed = device.zeros((cells[0], cells[1] + 2 * FADE))
    sums = device.empty(allowed.shape)
    device.run(allow, cells, surest, bias, allowed)
    device.run(add_down, allowed.shape, allowed, sums)
    window, tiles, around = device.empty(cells), no_tiles(device, cells), no_tiles(device, cells)
    device.run(open_window, lit, evidence, sums, window, tiles.active, around.active)
    return Sheen(window, colours, tiles, around)


@inline
def mean_colour(pixels: Array, full: float, cell: int, row: int, column: int) -> Colour:
    top, bottom = pixels_of(row, cell, pixels.shape[0])
    left, right = pixels_of(column, cell, pixels.shape[1] // 3)
    red, green, blue = 0.0, 0.0, 0.0
    for y in range(top, bottom):
        for x in range(left, right):
            r, g, b = colour_at(pixels, full, y, x)
            red, green, blue = red + r, green + g, blue + b
    unit = 1.0 / float((bottom - top) * (right - left))
    return red * unit, green * unit, blue * unit


@kernel(cost=4)
def colour_cells(
    y: int, x: int, filled: Array, full: float, cell: int, evidence: Array, colours: Array
) -> None:
    r, g, b = 0.0, 0.0, 0.0
    if evidence[LIT, y, x] > FAINT_LIGHT:
        r, g, b = mean_colour(filled, full, cell, y, x)
    colours[0, y, x], colours[1, y, x], colours[2, y, x] = r, g, b


@kernel(cost=4)
def weigh_sheen(
    y: int, x: int, colours: Array, evidence: Array, tissue: Array, white: Array, sheen: Array
) -> None:
    """The guide and the light's colour must agree. Stored as the height above NEVER, so that
    unlit tiles can stay zero.

    Colours are not balanced: under a warm lamp, a creamy plaque would pass for white light.
    """
    colour = colours[0, y, x], colours[1, y, x], colours[2, y, x]
    r, g, b = linear(colour)
    r0, g0, b0 = linear(tissue_at(tissue, y, x))
    least, most = min(r - r0, g - g0, b - b0), max(r - r0, g - g0, b - b0, 0.0)
    odds = min(evidence[LIT, y, x], 0.0) + LAMP_WEIGHT * (least / (most + NOISE) - LAMP_LIKE)
    odds = odds if evidence[HOLE, y, x] < INTACT else NEVER
    # The camera's white will not do for one channel: without glare, it is the sheen's own level.
    most_sheen = STRONGEST * min((1.0 - max(colour[0], colour[1], colour[2])) / SHOULDER, 1.0)
    burnt = headroom(min(colour[0], colour[1], colour[2]), white) < 1.0
    odds = _BARRED if (least > most_sheen) | burnt | (evidence[THING, y, x] > THING_FREE) else odds
    sheen[0, y, x] = odds - NEVER if evidence[LIT, y, x] > FAINT_LIGHT else 0.0


@kernel()
def allow(y: int, x: int, surest: Array, bias: float, allowed: Array) -> None:
    odds = surest[0, y, x] + NEVER
    allowed[y, x + FADE] = clamp(2.0 * (odds + bias), 0.0, 1.0) if odds < _BARRED else 0.0


@kernel(cost=2)
def add_down(y: int, x: int, allowed: Array, sums: Array) -> None:
    total, top = 0.0, max(y - FADE, 0)
    for k in sweep(min(y + FADE + 1, allowed.shape[0]) - top):
        total += allowed[top + k, x]
    sums[y, x] = total


@kernel(cost=2)
def open_window(
    y: int, x: int, evidence: Array, sums: Array, window: Array, veiled: Array, sampled: Array
) -> None:
    """It opens where over half of the square round a cell is allowed."""
    lit, total = clamp(evidence[LIT, y, x] - FAINT_LIGHT, 0.0, 1.0), 0.0
    if lit > 0.0:
        for k in range(2 * FADE + 1):
            total += sums[y, x + k]
    share = total / float((2 * FADE + 1) * (2 * FADE + 1))
    window[y, x] = min(lit, max(2.0 * share - 1.0, 0.0))
    if window[y, x] > 0.0:
        activate(veiled, y, x, y + 1, x + 1)
        reach = SAMPLE_REACH + 1  # a sample's patch holds its neighbours
        activate(sampled, y - reach, x - reach, y + reach + 1, x + reach + 1)
