"""Estimates, cell by cell, the specular light that can be subtracted from the tissue under it.

Λmax comes from the Bayesian estimator, with clean tissue as its samples, and Eq. 5 turns it into
light. That is blind to shading, but ill-conditioned on pale tissue, where the plain excess over the
background takes over. The same excess caps it: no more is taken than the tissue around allows.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.chromaticity import (
    estimate_lambda_max,
    guide_shape,
    specular_term,
    store_guide,
)
from deglare.pipelines.clinical.filters import in_order, median_of_nine
from deglare.pipelines.clinical.light import FULL_SCALE, balanced, lamp_colour, linear, white_excess
from deglare.pipelines.clinical.thumbnail import Thumbnail, cell_colour, in_view, pixels_of
from deglare.pipelines.frame import clamp
from deglare.pipelines.tiles import activate, no_tiles

SHEEN_SIGMA = 4.0
"""The haze is the sheen's light, in levels, blurred by this. It opens the window to subtract in."""
FAINTEST_HAZE = 0.1
FULL_HAZE = 0.3

SAMPLES = 16
SAMPLE_REACH = 10
CLEAN_GLOW = 3.0
CLEAN_EXCESS = 0.02
"""A sample with this much glow, or this much linear light over the background, counts half."""
PALE = 0.5
"""Where 3Λ - 1 is this, Eq. 5 and the excess count equally."""
MOST_OVER_EXCESS = 1.2
VEIL_GAIN = 1.08
"""The median and the interpolation both shave a dome."""
STEEPEST = 0.04
"""Linear light across three cells. On a steeper flank of glare, cells are too coarse for it."""
FULL_GLOW = 4.0

_FIXED_POINT = 4096.0  # the median is of integers


@dataclass(frozen=True)
class Veil:
    trust: Array
    """0 to 1: how far subtraction stands in for the fill."""
    light: Array
    """Linear, in units of the lamp, and already weighted by the trust."""


def estimate_veil(
    thumbnail: Thumbnail, *, tissue: Array, haze: Array, glow: Array, pixel_tiles: Tiles
) -> Veil:
    """Also activates the `pixel_tiles` that the veil touches."""
    device, levels, tally = thumbnail.device, thumbnail.levels, thumbnail.tally
    hazy = no_tiles(device, thumbnail.tiles.shape)
    thumbnail.run(find_haze, haze, thumbnail.cell, hazy.active, pixel_tiles.active)
    guide = device.zeros(guide_shape(hazy.shape))
    thumbnail.run(describe_cells, levels, tissue, glow, tally, guide)
    lambda_max = estimate_lambda_max(device, guide, hazy, reach=SAMPLE_REACH, samples=SAMPLES)
    raw = thumbnail.plane(np.int16)
    device.run(measure_light, hazy, levels, tissue, lambda_max, tally, raw)
    veil = Veil(thumbnail.plane(np.float32), thumbnail.plane(np.float32))
    device.run(weigh_light, hazy, raw, haze, glow, veil.trust, veil.light)
    return veil


@kernel()
def find_haze(y: int, x: int, haze: Array, cell: int, hazy: Array, pixel_tiles: Array) -> None:
    if haze[y, x] > FAINTEST_HAZE:
        activate(hazy, y - 1, x - 1, y + 2, x + 2)
        top, bottom = pixels_of(y, cell, 1 << 30)
        left, right = pixels_of(x, cell, 1 << 30)
        activate(pixel_tiles, top - cell, left - cell, bottom + cell, right + cell)


@kernel(cost=4)
def describe_cells(
    y: int, x: int, levels: Array, tissue: Array, glow: Array, tally: Array, guide: Array
) -> None:
    lamp = lamp_colour(tally)
    r, g, b = balanced(linear(cell_colour(levels, y, x)), lamp)
    r0, g0, b0 = balanced(linear(cell_colour(tissue, y, x)), lamp)
    unit = 1.0 / (max(r0, g0, b0) + 0.001)  # so that a dark cell's hue does not pass for noise
    excess = white_excess((r, g, b), (r0, g0, b0))
    doubt = glow[y, x] / CLEAN_GLOW + excess / CLEAN_EXCESS
    trust = float(int(in_view(levels, y, x))) / (1.0 + doubt * doubt * doubt * doubt)
    store_guide(guide, y + 1, x + 1, (r * unit, g * unit, b * unit), trust)


@kernel(cost=4)
def measure_light(
    y: int, x: int, levels: Array, tissue: Array, lambda_max: Array, tally: Array, raw: Array
) -> None:
    lamp, colour = lamp_colour(tally), cell_colour(levels, y, x)
    r, g, b = balanced(linear(colour), lamp)
    r0, g0, b0 = balanced(linear(cell_colour(tissue, y, x)), lamp)
    excess = white_excess((r, g, b), (r0, g0, b0))
    colourful = (3.0 * lambda_max[y, x] - 1.0) * (3.0 * lambda_max[y, x] - 1.0)
    unclipped = max(colour[0], colour[1], colour[2]) < FULL_SCALE
    reliance = colourful / (colourful + PALE * PALE) if unclipped else 0.0
    light = excess + reliance * (specular_term((r, g, b), lambda_max[y, x]) - excess)
    raw[y, x] = int(_FIXED_POINT * min(light * VEIL_GAIN, MOST_OVER_EXCESS * excess, 1.0))


@inline
def three_in_row(raw: Array, y: int, x: int) -> tuple[int, int, int]:
    return in_order(int(raw[y, x - 1]), int(raw[y, x]), int(raw[y, x + 1]))


@kernel()
def weigh_light(
    y: int, x: int, raw: Array, haze: Array, glow: Array, trust: Array, light: Array
) -> None:
    """Light is smooth and vessels are thin, so a median keeps them out of what is subtracted."""
    p, q, r = three_in_row(raw, y - 1, x), three_in_row(raw, y, x), three_in_row(raw, y + 1, x)
    slope = float(max(p[2], q[2], r[2]) - min(p[0], q[0], r[0])) / _FIXED_POINT
    flank = min(slope / STEEPEST, 1.0) * min(glow[y, x] / FULL_GLOW, 1.0)
    weight = clamp((haze[y, x] - FAINTEST_HAZE) / FULL_HAZE, 0.0, 1.0) * (1.0 - flank)
    trust[y, x] = weight
    light[y, x] = weight * float(median_of_nine(p, q, r)) / _FIXED_POINT
