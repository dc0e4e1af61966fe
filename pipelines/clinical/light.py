"""Light adds in linear units and in the lamp's colour; this estimates that colour."""

from math import exp, log

from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.thumbnail import Thumbnail, cell_colour
from deglare.pipelines.frame import TINY, Colour
from deglare.pipelines.preset import LAMP_BLUE, LAMP_GREEN, LAMP_RED

GAMMA = 2.2
CLIPPING = 0.94
"""Above this a channel no longer follows the light: video and JPEG seldom reach full scale."""
FULL_SCALE = 0.99

WHITE_WEIGHT = 500.0
"""Cameras are white-balanced, so white has a say before any highlight is counted."""
GLINT_WEIGHT = 50.0
SHEEN_WEIGHT = 5000.0
"""Compression stores colour coarsely, which tints a glint with its tissue, but not wide sheen."""


def weigh_lamp(thumbnail: Thumbnail, tissue: Array, highlights: Array, *, weight: float) -> None:
    """Add to the tally the light that unclipped cells of `highlights` add to their tissue."""
    thumbnail.run(add_up_light, thumbnail.levels, tissue, highlights, weight, thumbnail.tally)


@inline
def lamp_colour(tally: Array) -> Colour:
    """Linear, with the strongest channel at 1. Works on the host too."""
    r = float(tally[LAMP_RED]) + WHITE_WEIGHT
    g = float(tally[LAMP_GREEN]) + WHITE_WEIGHT
    b = float(tally[LAMP_BLUE]) + WHITE_WEIGHT
    unit = 1.0 / max(r, g, b)
    return r * unit, g * unit, b * unit


@inline
def raised(colour: Colour, power: float) -> Colour:
    return (
        exp(power * log(max(colour[0], TINY))),
        exp(power * log(max(colour[1], TINY))),
        exp(power * log(max(colour[2], TINY))),
    )


@inline
def linear(colour: Colour) -> Colour:
    return raised(colour, GAMMA)


@inline
def encoded(colour: Colour) -> Colour:
    return raised(colour, 1.0 / GAMMA)


@inline
def balanced(colour: Colour, lamp: Colour) -> Colour:
    """A linear colour, scaled so that the lamp is white."""
    return colour[0] / lamp[0], colour[1] / lamp[1], colour[2] / lamp[2]


@inline
def white_excess(colour: Colour, tissue: Colour) -> float:
    """How much whiter a colour is than its tissue, if at all."""
    return max(min(colour[0], colour[1], colour[2]) - min(tissue[0], tissue[1], tissue[2]), 0.0)


@kernel(cost=2)
def add_up_light(
    y: int, x: int, levels: Array, tissue: Array, highlights: Array, weight: float, tally: Array
) -> None:
    if highlights[y, x] == 0:
        return
    colour = cell_colour(levels, y, x)
    if max(colour[0], colour[1], colour[2]) < CLIPPING:
        r, g, b = linear(colour)
        r0, g0, b0 = linear(cell_colour(tissue, y, x))
        if min(r - r0, g - g0, b - b0) > TINY:
            atomic_add(tally, LAMP_RED, int((r - r0) * weight + 0.5))
            atomic_add(tally, LAMP_GREEN, int((g - g0) * weight + 0.5))
            atomic_add(tally, LAMP_BLUE, int((b - b0) * weight + 0.5))
