"""Subtracts the specular term from every pixel (Chwyl et al., Eq. 3)."""

from math import sqrt

from deglare.gpu.language import Array, kernel
from deglare.pipelines.chromaticity import (
    estimate_lambda_max,
    guide_shape,
    sigma_max,
    specular_term,
    store_guide,
)
from deglare.pipelines.frame import Frame, colour_at, is_set, store_colour

SAMPLES = 32
REACH = 0.15
"""How far samples are drawn, as a share of the frame's size."""


def subtract_specular(frame: Frame, *, where: Array, strength: float) -> Array:
    device, pixels, white, shape = frame.device, frame.pixels, frame.white, frame.shape
    guide, diffuse = device.empty(guide_shape(shape)), device.empty(pixels.shape, pixels.dtype)
    device.run(describe_pixels, guide.shape[1:], pixels, white, frame.opaque, guide)
    reach = round(REACH * sqrt(shape[0] * shape[1]))
    lambda_max = estimate_lambda_max(device, guide, shape, reach=reach, samples=SAMPLES)
    device.run(subtract, shape, pixels, white, where, lambda_max, strength, diffuse)
    return diffuse


@kernel(cost=3)
def describe_pixels(
    y: int, x: int, pixels: Array, white: float, opaque: Array, guide: Array
) -> None:
    colour = 0.0, 0.0, 0.0
    if 0 < y < guide.shape[1] - 1 and 0 < x < guide.shape[2] - 1:
        colour = colour_at(pixels, white, y - 1, x - 1)
    # Specular light only ever lowers σmax, so the more colourful sample is the likelier diffuse.
    colourfulness = 3.0 * sigma_max(colour) - 1.0
    store_guide(
        guide, y, x, colour, colourfulness * colourfulness if is_set(opaque, y - 1, x - 1) else 0.0
    )


@kernel(cost=3)
def subtract(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    where: Array,
    lambda_max: Array,
    strength: float,
    diffuse: Array,
) -> None:
    r, g, b = colour_at(pixels, white, y, x)
    light = strength * specular_term((r, g, b), lambda_max[y, x]) if is_set(where, y, x) else 0.0
    store_colour(diffuse, white, y, x, (r - light, g - light, b - light))
