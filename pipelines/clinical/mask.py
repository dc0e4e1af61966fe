"""Draws the mask at full size, and measures how near to it each pixel lies."""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.labels import Labels
from deglare.pipelines.clinical.thumbnail import Thumbnail, pixels_of
from deglare.pipelines.frame import Frame, colour_at
from deglare.pipelines.preset import GLARE
from deglare.pipelines.tiles import activate, no_tiles

FAR, TWO_AWAY, TOUCHING, ON_GLARE = range(4)
_REACH = 2


@dataclass(frozen=True)
class Mask:
    pixels: Array
    padded: Array
    """The same with a margin, to be read without a test."""
    tiles: Tiles
    """Where a pixel may be nearer than FAR."""


def draw_mask(frame: Frame, thumbnail: Thumbnail, labels: Labels) -> Mask:
    device, (height, width) = frame.device, frame.shape
    padded = device.zeros((height + 2 * _REACH, width + 2 * _REACH), np.uint8)
    mask = Mask(device.zeros(frame.shape, np.bool_), padded, no_tiles(device, frame.shape))
    cells = thumbnail.cell, labels.seeds, labels.floor
    drawn = mask.pixels, padded, mask.tiles.active
    thumbnail.run(mark_glare, frame.pixels, frame.white, *cells, *drawn, thumbnail.tally)
    return mask


def measure_nearness(frame: Frame, mask: Mask) -> Array:
    nearness = frame.device.zeros(frame.shape, np.uint8)
    frame.device.run(grade_nearness, mask.tiles, mask.padded, nearness)
    return nearness


@kernel(cost=4)
def mark_glare(
    row: int,
    column: int,
    pixels: Array,
    white: float,
    cell: int,
    seeds: Array,
    floor: Array,
    mask: Array,
    padded: Array,
    active: Array,
    tally: Array,
) -> None:
    if seeds[row, column] == 0:
        return
    top, bottom = pixels_of(row, cell, mask.shape[0])
    left, right = pixels_of(column, cell, mask.shape[1])
    count = 0
    for y in range(top, bottom):
        for x in range(left, right):
            r, g, b = colour_at(pixels, white, y, x)
            glare = min(r, g, b) > floor[row, column]
            mask[y, x] = glare
            padded[y + _REACH, x + _REACH] = glare
            count += int(glare)
    atomic_add(tally, GLARE, count)
    activate(active, top - _REACH, left - _REACH, bottom + _REACH, right + _REACH)


@inline
def any_of_four(padded: Array, y: int, x: int, dy: int, dx: int) -> int:
    """At an offset or its quarter turns."""
    opposite = int(padded[y + dy, x + dx]) | int(padded[y - dy, x - dx])
    return opposite | int(padded[y + dx, x - dy]) | int(padded[y - dx, x + dy])


@kernel()
def grade_nearness(y: int, x: int, padded: Array, nearness: Array) -> None:
    py, px = y + _REACH, x + _REACH
    one = any_of_four(padded, py, px, 0, 1) | any_of_four(padded, py, px, 1, 1)
    knight = any_of_four(padded, py, px, 1, 2) | any_of_four(padded, py, px, 2, 1)
    two = any_of_four(padded, py, px, 0, 2) | knight
    nearness[y, x] = max(ON_GLARE * int(padded[py, px]), TOUCHING * one, TWO_AWAY * two)
