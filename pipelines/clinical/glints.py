"""Cells too sharp to be tissue.

A plaque is whiter than its surroundings too, but its top is flat, it stays well below white, and
it gains green and blue without gaining red.
"""

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.background import Background
from deglare.pipelines.clinical.light import CLIPPING
from deglare.pipelines.clinical.thumbnail import (
    PEAK,
    WHITENESS,
    Thumbnail,
    cell_colour,
    level_at,
    white_if_outside,
)

SHARP = 0.475
"""What a glint's height, its gain in the weakest channel and its whiteness must add up to."""
GAIN_WEIGHT = 0.8
MOST_GAIN = 0.15
CLIPPED_GAIN = 0.1
"""Credited to red where it has clipped and cannot show a gain."""
WHITENESS_WEIGHT = 0.35
LEAST_HEIGHT = 0.022

NEAR_WHITE = 0.79
STEEP = 0.515
"""A near-white glint may be twice as wide, if its height and half its whiteness add up to this."""
ROUGHNESS_WEIGHT = 2.0

WHITE_GAIN = 0.78
LEAST_GAIN = 0.15
LEAST_FALL = 0.15
"""So may a dim one that falls this far and gains this much light, about equally in all channels."""


def find_glints(thumbnail: Thumbnail, background: Background, *, demand: float) -> Array:
    """1 on each glint. `demand` scales the evidence that is asked for."""
    glints, usual = thumbnail.plane(), background.usual
    thumbnail.run(mark_glints, thumbnail.levels, usual, background.roughness, demand, glints)
    return glints


@inline
def higher_side(levels: Array, y: int, x: int, dy: int, dx: int) -> int:
    before = white_if_outside(int(levels[WHITENESS, y - dy, x - dx]))
    return max(before, white_if_outside(int(levels[WHITENESS, y + dy, x + dx])))


@inline
def foot(levels: Array, y: int, x: int, reach: int, slant: int) -> float:
    """The whiteness that both sides fall to, in the direction where they fall furthest."""
    lowest = min(
        higher_side(levels, y, x, 0, reach),
        higher_side(levels, y, x, reach, 0),
        higher_side(levels, y, x, slant, slant),
        higher_side(levels, y, x, slant, -slant),
    )
    return lowest / 255


@kernel(cost=2)
def mark_glints(
    y: int,
    x: int,
    levels: Array,
    usual: Array,
    roughness: Array,
    demand: float,
    glints: Array,
) -> None:
    r, g, b = cell_colour(levels, y, x)
    r0, g0, b0 = cell_colour(usual, y, x)
    peak, mean = level_at(levels, PEAK, y, x), min(r, g, b)
    doubt = ROUGHNESS_WEIGHT * roughness[y, x] + 0.25 * (demand - 1.0)

    height = peak - foot(levels, y, x, 2, 1)
    gain = min(r - r0 if r < CLIPPING else CLIPPED_GAIN, g - g0, b - b0) + peak - mean
    evidence = height + GAIN_WEIGHT * min(gain, MOST_GAIN) + WHITENESS_WEIGHT * peak
    sharp = (height > LEAST_HEIGHT) & (evidence > SHARP + doubt)
    fall = mean - foot(levels, y, x, 4, 3)
    steep = (mean > NEAR_WHITE) & (fall + 0.5 * mean > STEEP + doubt)
    dr, dg, db = r * r - r0 * r0, g * g - g0 * g0, b * b - b0 * b0  # nearly linear
    is_white = min(dr, dg, db) > max(WHITE_GAIN * max(dr, dg, db), LEAST_GAIN)
    steep |= is_white & (fall > LEAST_FALL + doubt)
    adds_light = max(r, g, b) + peak - mean > min(max(r0, g0, b0), CLIPPING) - 0.001
    down = min(int(levels[PEAK, y - 3, x]), int(levels[PEAK, y + 3, x]))
    inner = min(down, int(levels[PEAK, y, x - 3]), int(levels[PEAK, y, x + 3])) != 0
    # Sharpening draws a bright line along the edge of the view, so there a glint must clip.
    glints[y, x] = adds_light & (sharp | steep) & (inner | (peak > CLIPPING))
