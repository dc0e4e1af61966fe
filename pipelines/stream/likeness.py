"""How well the frame before, once moved, matches this one: in each cell, round it, and at all."""

from typing import NamedTuple

import numpy as np

from deglare.gpu.language import Array, atomic_add, inline, kernel, sweep
from deglare.pipelines.clinical.thumbnail import BLUE, GREEN, RED, Thumbnail, cell_colour
from deglare.pipelines.frame import Colour, mix
from deglare.pipelines.stream.blocks import (
    ACROSS,
    DOWN,
    Four,
    followed,
    least,
    nearness,
    shade_of,
    square_at,
    whole_and_part,
    with_margin,
)

MISFIT, CONTRAST = 3, 4
"""A block's planes are what RED, GREEN and BLUE have gained around it, then the variance of that
gain, and that of the tissue's own pattern."""
REACH = 4
"""In blocks. The middle of a wider hole has nothing to be checked against."""
UNCHECKED, FEW_CELLS = 0.01, 1e-4
"""That misfit is assumed, and counts as much as this share of a cell."""
FAINTEST_PATTERN = 0.006
"""A block of clean tissue votes if its shades spread by more than this."""
MOST_UNEXPLAINED, MOST_GAIN = 0.35, 0.12
"""It votes for a cut if the frame before leaves more of its variance, or differs more in colour."""
LEAST_AGREEMENT = 0.2
"""Across a cut, chance gives up to a twentieth of the votes."""

_COUNT = 5
_FOR, _AGAINST = range(2)


class Likeness(NamedTuple):
    gains: Array
    """How much brighter each cell is than it was; 0 where glare hides it in either frame."""
    blocks: Array
    votes: Array
    """Read them with `goes_on`."""


def compare_frames(
    thumbnail: Thumbnail, shades: Array, motion: Array, earlier_levels: Array, earlier_shades: Array
) -> Likeness:
    device, blocks = thumbnail.device, motion.shape[1:]
    sums, votes = device.empty((6, *with_margin(blocks, REACH))), device.zeros((2,), np.int32)
    likeness = Likeness(device.zeros(thumbnail.shape), device.empty((5, *blocks)), votes)
    frames = thumbnail.levels, shades, earlier_levels, earlier_shades
    device.run(compare_blocks, sums.shape[1:], *frames, motion, likeness.gains, sums, votes)
    device.run(gather_blocks, blocks, sums, likeness.blocks)
    return likeness


@inline
def goes_on(votes: Array) -> bool:
    """False in a first frame, at a cut, and where there is no pattern to tell by."""
    return float(votes[_FOR]) > LEAST_AGREEMENT * float(votes[_FOR] + votes[_AGAINST])


@inline
def colour_between(levels: Array, y: int, x: int, down: float, across: float) -> Colour:
    upper = mix(cell_colour(levels, y, x), cell_colour(levels, y, x + 1), across)
    lower = mix(cell_colour(levels, y + 1, x), cell_colour(levels, y + 1, x + 1), across)
    return mix(upper, lower, down)


@inline
def all_show(shades: Four) -> bool:
    return least((abs(shades[0]), abs(shades[1]), abs(shades[2]), abs(shades[3]))) > 0.0


@kernel(cost=80)
def compare_blocks(
    top: int,
    left: int,
    levels: Array,
    shades: Array,
    earlier_levels: Array,
    earlier_shades: Array,
    motion: Array,
    gains: Array,
    sums: Array,
    votes: Array,
) -> None:
    """Over the blocks and their margin. Things count, so that one that moves spoils the match."""
    row, column = top - REACH, left - REACH
    n, red, green, blue, squares, lowest = 0.0, 0.0, 0.0, 0.0, 0.0, 1.0
    own_sum, own_squares, gain_squares = 0.0, 0.0, 0.0
    if 0 <= row < motion.shape[1] and 0 <= column < motion.shape[2]:
        dy, down = whole_and_part(motion[DOWN, row, column])
        dx, across = whole_and_part(motion[ACROSS, row, column])
        y0, y1 = followed(row, dy, shades.shape[0])
        x0, x1 = followed(column, dx, shades.shape[1])
        for y in range(y0, y1):
            for x in range(x0, x1):
                own, was = float(shades[y, x]), square_at(earlier_shades, y + dy, x + dx)
                if own != 0.0 and all_show(was):
                    r, g, b = cell_colour(levels, y, x)
                    r0, g0, b0 = colour_between(earlier_levels, y + dy, x + dx, down, across)
                    r, g, b = r - r0, g - g0, b - b0
                    gain, lowest = shade_of((r, g, b)), min(lowest, own, least(was))
                    n, red, green, blue = n + 1.0, red + r, green + g, blue + b
                    squares += r * r + g * g + b * b
                    own_sum, own_squares = own_sum + own, own_squares + own * own
                    gain_squares += gain * gain
                    gains[y, x] = gain
    unit, gain_sum = 1.0 / max(n, 1.0), shade_of((red, green, blue))
    pattern = max(own_squares - own_sum * own_sum * unit, 0.0) if lowest > 0.0 else 0.0
    sums[RED, top, left], sums[GREEN, top, left], sums[BLUE, top, left] = red, green, blue
    sums[MISFIT, top, left], sums[CONTRAST, top, left] = squares, pattern
    sums[_COUNT, top, left] = n
    if n >= 8.0 and pattern > n * FAINTEST_PATTERN * FAINTEST_PATTERN:
        explained = gain_squares - gain_sum * gain_sum * unit < MOST_UNEXPLAINED * pattern
        agrees = explained and max(abs(red), abs(green), abs(blue)) < n * MOST_GAIN
        atomic_add(votes, _FOR if agrees else _AGAINST, 1)


@kernel(cost=100)
def gather_blocks(row: int, column: int, sums: Array, blocks: Array) -> None:
    red, green, blue, squares, pattern, count = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for dy in sweep(2 * REACH + 1):
        for dx in range(2 * REACH + 1):
            near, y, x = nearness(dy - REACH, dx - REACH), row + dy, column + dx
            say = near * near
            red, green = red + say * sums[RED, y, x], green + say * sums[GREEN, y, x]
            blue, squares = blue + say * sums[BLUE, y, x], squares + say * sums[MISFIT, y, x]
            pattern, count = pattern + say * sums[CONTRAST, y, x], count + say * sums[_COUNT, y, x]
    unit = 1.0 / (count + FEW_CELLS)
    r, g, b = red * unit, green * unit, blue * unit
    blocks[RED, row, column], blocks[GREEN, row, column], blocks[BLUE, row, column] = r, g, b
    misfit = max(squares * unit - r * r - g * g - b * b, 0.0) / 3.0
    blocks[MISFIT, row, column] = misfit + UNCHECKED * FEW_CELLS * unit
    blocks[CONTRAST, row, column] = pattern * unit
