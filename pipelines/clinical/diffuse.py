"""Subtracts the specular light (Chwyl et al., Eq. 3), leaning on the fill where channels clip."""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, kernel
from deglare.pipelines.clinical.holes import IGNORED
from deglare.pipelines.clinical.light import encoded, lamp_colour, linear, white_excess
from deglare.pipelines.clinical.thumbnail import Thumbnail, interpolated
from deglare.pipelines.clinical.veil import Veil
from deglare.pipelines.frame import TINY, Frame, clamp, colour_at, store_colour

CLIPPING_STARTS = 0.9
FAINTEST_LIGHT = 0.002
"""Linear. Less is within the estimate's noise, and is left."""
MOST_OF_WEAKEST = 0.9
RIM_SHARE = 0.85
STRONG_RIM = 0.3
"""Light over the tissue's own, beyond which an error in the lamp's colour outweighs the fill's."""
FAINT_HALO = 0.15
"""A pixel that lacks this share of the fill's strongest channel is halo, and takes the fill."""


@dataclass(frozen=True)
class Subtraction:
    diffuse: Array
    touched: Array
    """The holes, and every other pixel that the veil lies on."""


def subtract_light(
    frame: Frame,
    thumbnail: Thumbnail,
    veil: Veil,
    *,
    filled: Array,
    roles: Array,
    over: Tiles,
    holes_only: bool,
    strength: float,
) -> Subtraction:
    device = frame.device
    result = Subtraction(device.copy(frame.pixels), device.zeros(frame.shape, np.bool_))
    images = frame.pixels, frame.white, filled, roles
    cells = thumbnail.cell, veil.trust, veil.light, thumbnail.tally
    device.run(
        subtract, over, *images, *cells, holes_only, strength, result.diffuse, result.touched
    )
    return result


@kernel(cost=10)
def subtract(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    filled: Array,
    roles: Array,
    cell: int,
    trust: Array,
    veil: Array,
    tally: Array,
    holes_only: int,
    strength: float,
    diffuse: Array,
    touched: Array,
) -> None:
    colour, is_hole = colour_at(pixels, white, y, x), int(roles[y, x]) < IGNORED
    r, g, b = linear(colour)
    r0, g0, b0 = linear(colour_at(filled, white, y, x))
    unclipped = clamp(
        (1.0 - max(colour[0], colour[1], colour[2])) / (1.0 - CLIPPING_STARTS), 0.0, 1.0
    )

    # Three estimates share a pixel. First the veil, as far as it is trusted.
    lean = 1.0 - unclipped * interpolated(trust, cell, y, x)
    light = interpolated(veil, cell, y, x) * (unclipped if is_hole else 1.0)
    light = min(light, MOST_OF_WEAKEST * min(r, g, b))
    veiled = (light > FAINTEST_LIGHT) & (int(roles[y, x]) > IGNORED) & (holes_only == 0)
    # Then, on a faint rim, the lamp's light in the amount by which the pixel exceeds the fill.
    faint = 1.0 - max(abs(r - r0), abs(g - g0), abs(b - b0)) / (STRONG_RIM * (r0 + g0 + b0 + 0.01))
    no_halo = 1.0 - (max(r0, g0, b0) - max(r, g, b)) / (FAINT_HALO * max(r0, g0, b0) + TINY)
    rim = lean * unclipped * RIM_SHARE * clamp(min(faint, no_halo), 0.0, 1.0)
    light += rim * white_excess((r, g, b), (r0, g0, b0))
    # The fill has the rest.
    lean -= rim

    lamp = lamp_colour(tally)
    red_shows = min((1.0 - colour[0]) * 50.0, 1.0)  # red tissue can clip without any glare
    r -= strength * (lean * (r - r0) + light * lamp[0] * red_shows)
    g -= strength * (lean * (g - g0) + light * lamp[1])
    b -= strength * (lean * (b - b0) + light * lamp[2])
    result = encoded((r, g, b))
    touched[y, x] = is_hole | veiled
    store_colour(diffuse, white, y, x, result if (is_hole | veiled) & (strength > 0.0) else colour)
