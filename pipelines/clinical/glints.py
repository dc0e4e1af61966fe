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
    in_view,
    level_at,
    white_if_outside,
)
from deglare.pipelines.frame import Colour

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
WHITE_GAIN = 0.78
LEAST_GAIN = 0.15
LEAST_FALL = 0.15
"""So may a dim one that falls this far and gains this much light, about equally in all channels."""

ROUGHNESS_WEIGHT = 2.0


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


@inline
def is_sharp(colour: Colour, tissue: Colour, peak: float, height: float, doubt: float) -> bool:
    r, g, b = colour
    red_gain = r - tissue[0] if r < CLIPPING else CLIPPED_GAIN
    gain = min(red_gain, g - tissue[1], b - tissue[2]) + peak - min(r, g, b)
    evidence = height + GAIN_WEIGHT * min(gain, MOST_GAIN) + WHITENESS_WEIGHT * peak
    return (height > LEAST_HEIGHT) & (evidence > SHARP + doubt)


@inline
def is_steep(colour: Colour, tissue: Colour, fall: float, doubt: float) -> bool:
    r, g, b = colour
    r0, g0, b0 = tissue
    near_white = (min(r, g, b) > NEAR_WHITE) & (fall + 0.5 * min(r, g, b) > STEEP + doubt)
    dr, dg, db = r * r - r0 * r0, g * g - g0 * g0, b * b - b0 * b0  # nearly linear
    gains_white = min(dr, dg, db) > max(WHITE_GAIN * max(dr, dg, db), LEAST_GAIN)
    return near_white | (gains_white & (fall > LEAST_FALL + doubt))


@inline
def is_well_inside(levels: Array, y: int, x: int) -> bool:
    down = in_view(levels, y - 3, x) & in_view(levels, y + 3, x)
    return down & in_view(levels, y, x - 3) & in_view(levels, y, x + 3)


@kernel(cost=2)
def mark_glints(
    y: int, x: int, levels: Array, usual: Array, roughness: Array, demand: float, glints: Array
) -> None:
    r, g, b = cell_colour(levels, y, x)
    r0, g0, b0 = cell_colour(usual, y, x)
    peak, mean = level_at(levels, PEAK, y, x), min(r, g, b)
    doubt = ROUGHNESS_WEIGHT * roughness[y, x] + 0.25 * (demand - 1.0)
    sharp = is_sharp((r, g, b), (r0, g0, b0), peak, peak - foot(levels, y, x, 2, 1), doubt)
    steep = is_steep((r, g, b), (r0, g0, b0), mean - foot(levels, y, x, 4, 3), doubt)
    adds_light = max(r, g, b) + peak - mean > min(max(r0, g0, b0), CLIPPING) - 0.001
    # Sharpening draws a bright line along the edge of the view, so there a glint must clip.
    no_edge_line = is_well_inside(levels, y, x) | (peak > CLIPPING)
    glints[y, x] = (sharp | steep) & adds_light & no_edge_line
