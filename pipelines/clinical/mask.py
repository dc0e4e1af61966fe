"""Draws the mixture's verdict at full size, with its edges where the pixels have them."""

from typing import NamedTuple

import numpy as np

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, kernel
from deglare.pipelines.clinical.guide import chance
from deglare.pipelines.clinical.highlights import ODDS
from deglare.pipelines.clinical.nearby import largest_nearby
from deglare.pipelines.clinical.thumbnail import (
    PEAK,
    Thumbnail,
    cell_under,
    interpolated,
    level_at,
    tiles_under,
)
from deglare.pipelines.frame import Frame, colour_at

ODDS_PER_WHITENESS = 12.0
"""A cell's odds are those of its whitest pixel. A duller pixel's log odds fall at this rate."""
NEGLIGIBLE = -3.0
"""Lower log odds count as none, so that most of a frame needs no work."""


class Mask(NamedTuple):
    probability: Array
    """uint8."""
    pixels: Array
    """True where the probability is 128 or more."""
    tiles: Tiles
    """Where the probability may be more than 0."""
    beside: Array
    """The highest log odds among each cell and its neighbours."""


def draw_mask(frame: Frame, thumbnail: Thumbnail, odds: Array) -> Mask:
    device, shape, cell = frame.device, frame.shape, thumbnail.cell
    ceiling = largest_nearby(device, odds, ODDS, reach=1)
    offsets = device.empty((1, *thumbnail.shape))
    device.run(offset_cells, thumbnail.shape, thumbnail.levels, odds, offsets)
    blank = device.zeros(shape, np.uint8), device.zeros(shape, np.bool_)
    mask = Mask(*blank, tiles_under(frame, cell, odds, ODDS, NEGLIGIBLE), ceiling)
    image = frame.pixels, frame.white
    device.run(judge_pixels, mask.tiles, *image, cell, offsets, ceiling, *mask[:2])
    if frame.has_transparency:
        device.run(unmask_transparent, mask.tiles, frame.opaque, *mask[:2])
    return mask


@kernel()
def offset_cells(y: int, x: int, levels: Array, odds: Array, offsets: Array) -> None:
    offsets[0, y, x] = odds[ODDS, y, x] - ODDS_PER_WHITENESS * level_at(levels, PEAK, y, x)


@kernel(cost=8)
def judge_pixels(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    cell: int,
    offsets: Array,
    ceiling: Array,
    probability: Array,
    mask: Array,
) -> None:
    r, g, b = colour_at(pixels, white, y, x)
    odds = interpolated(offsets, 0, cell, y, x) + ODDS_PER_WHITENESS * min(r, g, b)
    # Whiteness alone must not make glare of a needle that shares its cells with dark tissue.
    odds = min(odds, ceiling[0, cell_under(y, cell), cell_under(x, cell)])
    level = int(255.0 * chance(odds) + 0.5) if odds > NEGLIGIBLE else 0
    probability[y, x] = level
    mask[y, x] = level >= 128


@kernel()
def unmask_transparent(y: int, x: int, opaque: Array, probability: Array, mask: Array) -> None:
    if not opaque[y, x]:
        probability[y, x], mask[y, x] = 0, False
