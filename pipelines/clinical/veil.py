"""Estimates, cell by cell, the light that still veils the tissue once the holes are filled.

Λmax comes from the Bayesian estimator, with clean tissue as its samples, and Eq. 5 turns it into
light. That is blind to shading, but ill-conditioned on pale tissue, where the plain excess over the
tissue around takes over.
"""

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.chromaticity import (
    estimate_lambda_max,
    guide_shape,
    specular_term,
    store_guide,
)
from deglare.pipelines.clinical.light import balanced, headroom, lamp_colour, linear, white_excess
from deglare.pipelines.clinical.scene import Scene
from deglare.pipelines.clinical.sheen import SAMPLE_REACH, find_sheen
from deglare.pipelines.clinical.thumbnail import Thumbnail, cell_colour
from deglare.pipelines.clinical.tissue import cleanness, tissue_at
from deglare.pipelines.frame import TINY, Frame, clamp

SAMPLES = 24
PALE = 0.7
"""Where 3Λ - 1 is this, Eq. 5 and the excess count equally."""
LEAST_KEPT = 0.7
"""No cell is left with less than this share of the linear whiteness of the tissue around it."""
LAMP_DOUBT = 0.25
"""A channel of the light may be this much off the lamp's. Taking the lamp's would leave a stain."""


def estimate_veil(
    filled: Frame,
    thumbnail: Thumbnail,
    scene: Scene,
    evidence: Array,
    tissue: Array,
    *,
    bias: float,
) -> Array:
    """Linear light, in planes of red, green and blue."""
    device, cells = thumbnail.device, thumbnail.shape
    sheen = find_sheen(filled, thumbnail, scene.white, evidence, tissue, bias)
    guide, veiled = device.zeros(guide_shape(cells)), sheen.tiles
    device.run(describe_cells, sheen.surroundings, thumbnail.levels, evidence, scene.lamp, guide)
    lambda_max = estimate_lambda_max(device, guide, veiled, reach=SAMPLE_REACH, samples=SAMPLES)
    veil, light = device.zeros((3, *cells)), (scene.white, scene.lamp)
    device.run(measure_light, veiled, sheen.colours, sheen.window, tissue, lambda_max, *light, veil)
    return veil


@kernel(cost=4)
def describe_cells(
    y: int, x: int, levels: Array, evidence: Array, lamp: Array, guide: Array
) -> None:
    r, g, b = balanced(linear(cell_colour(levels, y, x)), lamp_colour(lamp))
    unit = 1.0 / (max(r, g, b) + 0.001)  # so that a dark cell's hue does not pass for noise
    store_guide(
        guide, y + 1, x + 1, (r * unit, g * unit, b * unit), cleanness(levels, evidence, y, x)
    )


@inline
def tinted(light: float, for_hue: float, headroom: float) -> float:
    """The light in a channel: as near as doubt allows to what would leave the tissue's own hue."""
    return clamp(for_hue, light * (1.0 - LAMP_DOUBT) * headroom, light * (1.0 + LAMP_DOUBT))


@kernel(cost=30)
def measure_light(
    y: int,
    x: int,
    colours: Array,
    window: Array,
    tissue: Array,
    lambda_max: Array,
    white: Array,
    lamp: Array,
    veil: Array,
) -> None:
    if window[y, x] > 0.0:
        colour = colours[0, y, x], colours[1, y, x], colours[2, y, x]
        r, g, b = balanced(linear(colour), lamp_colour(lamp))
        r0, g0, b0 = balanced(linear(tissue_at(tissue, y, x)), lamp_colour(lamp))
        excess = white_excess((r, g, b), (r0, g0, b0))
        colourful = (3.0 * lambda_max[y, x] - 1.0) * (3.0 * lambda_max[y, x] - 1.0)
        reliance = colourful / (colourful + PALE * PALE)
        reliance *= headroom(max(colour[0], colour[1], colour[2]), white)
        light = excess + reliance * (specular_term((r, g, b), lambda_max[y, x]) - excess)
        light = window[y, x] * min(light, max(min(r, g, b) - LEAST_KEPT * min(r0, g0, b0), 0.0))
        shade = (r + g + b - 3.0 * light) / (r0 + g0 + b0 + TINY)
        red, green, blue = lamp_colour(lamp)
        veil[0, y, x] = red * tinted(light, r - shade * r0, headroom(colour[0], white))
        veil[1, y, x] = green * tinted(light, g - shade * g0, headroom(colour[1], white))
        veil[2, y, x] = blue * tinted(light, b - shade * b0, headroom(colour[2], white))
