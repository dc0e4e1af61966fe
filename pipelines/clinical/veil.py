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
from deglare.pipelines.clinical.guide import GLARE, LIT, NEVER, THING
from deglare.pipelines.clinical.light import (
    NOISE,
    balanced,
    headroom,
    lamp_colour,
    linear,
    white_excess,
)
from deglare.pipelines.clinical.nearby import largest_nearby
from deglare.pipelines.clinical.scene import Scene
from deglare.pipelines.clinical.thumbnail import Thumbnail, cell_colour, pixels_of
from deglare.pipelines.clinical.tissue import cleanness, tissue_at
from deglare.pipelines.frame import TINY, Colour, Frame, clamp, colour_at
from deglare.pipelines.tiles import activate, no_tiles, tiles_above

FAINT_LIGHT = -4.0
SKIRT_REACH = 6
"""A cell is veiled if its log odds of light are above those, and sheen is likely within reach."""
LAMP_LIKE, LAMP_WEIGHT = 0.56, 10.0
"""Sheen adds about as much light to every channel, and a plaque does not. A cell's log odds rise
at this rate with the ratio of its least gain to its greatest."""
STRONGEST, THING_FREE = 0.5, -1.0
"""A cell bars the veil within reach if it has gained more linear light than sheen brings, or has
higher log odds of a thing."""
SPOT_ODDS, SPOT_GAIN = -1.5, 0.2
"""So does a spot that was too doubtful to fill: it has those odds of glare, and kept that gain."""
SAMPLES = 24
SAMPLE_REACH = 14
PALE = 0.7
"""Where 3Λ - 1 is this, Eq. 5 and the excess count equally."""
LEAST_KEPT = 0.7
"""No cell is left with less than this share of the linear whiteness of the tissue around it."""
LAMP_DOUBT = 0.25
"""A channel of the light may be this much off the lamp's. Taking the lamp's would leave a stain."""

_BARRED = 99.0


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
    lit = tiles_above(device, evidence, LIT, FAINT_LIGHT)
    sheen, colours = device.zeros((1, *cells)), device.empty((3, *cells))
    image = filled.pixels, filled.white, thumbnail.cell
    device.run(colour_cells, lit, *image, evidence, colours)
    device.run(weigh_sheen, lit, colours, evidence, tissue, sheen)
    surest = largest_nearby(device, sheen, 0, reach=SKIRT_REACH)
    window, veiled, sampled = device.empty(cells), no_tiles(device, cells), no_tiles(device, cells)
    device.run(open_window, lit, evidence, surest, bias, window, veiled.active, sampled.active)
    guide = device.zeros(guide_shape(cells))
    device.run(describe_cells, sampled, thumbnail.levels, evidence, scene.lamp, guide)
    lambda_max = estimate_lambda_max(device, guide, veiled, reach=SAMPLE_REACH, samples=SAMPLES)
    veil, light = device.zeros((3, *cells)), (scene.white, scene.lamp)
    device.run(measure_light, veiled, colours, window, tissue, lambda_max, *light, veil)
    return veil


@kernel(cost=4)
def colour_cells(
    y: int, x: int, filled: Array, full: float, cell: int, evidence: Array, colours: Array
) -> None:
    r, g, b = 0.0, 0.0, 0.0
    if evidence[LIT, y, x] > FAINT_LIGHT:
        r, g, b = mean_colour(filled, full, cell, y, x)
    colours[0, y, x], colours[1, y, x], colours[2, y, x] = r, g, b


@kernel(cost=4)
def weigh_sheen(
    y: int, x: int, colours: Array, evidence: Array, tissue: Array, sheen: Array
) -> None:
    """The guide and the light's colour must agree.

    Colours are not balanced: under a warm lamp, a creamy plaque would pass for white light.
    """
    r, g, b = linear((colours[0, y, x], colours[1, y, x], colours[2, y, x]))
    r0, g0, b0 = linear(tissue_at(tissue, y, x))
    least, most = min(r - r0, g - g0, b - b0), max(r - r0, g - g0, b - b0, 0.0)
    odds = min(evidence[LIT, y, x], 0.0) + LAMP_WEIGHT * (least / (most + NOISE) - LAMP_LIKE)
    most_sheen = SPOT_GAIN if evidence[GLARE, y, x] > SPOT_ODDS else STRONGEST
    odds = _BARRED if (least > most_sheen) | (evidence[THING, y, x] > THING_FREE) else odds
    sheen[0, y, x] = odds - NEVER if evidence[LIT, y, x] > FAINT_LIGHT else 0.0


@inline
def odds_at(sheen: Array, y: int, x: int) -> float:
    """They are stored as the height above NEVER, so that unlit tiles can stay zero."""
    inside = 0 <= y < sheen.shape[1] and 0 <= x < sheen.shape[2]
    return float(sheen[0, y, x]) + NEVER if inside else NEVER


@kernel(cost=2)
def open_window(
    y: int,
    x: int,
    evidence: Array,
    surest: Array,
    bias: float,
    window: Array,
    veiled: Array,
    sampled: Array,
) -> None:
    """It fades out where the reach ends: a step would draw an edge on the tissue."""
    lit, allowed = clamp(evidence[LIT, y, x] - FAINT_LIGHT, 0.0, 1.0), 0.0
    if lit > 0.0 and -bias < odds_at(surest, y, x) < _BARRED:
        for qy in range(y - 2, y + 3):
            for qx in range(x - 2, x + 3):
                odds = odds_at(surest, qy, qx)
                allowed += clamp(2.0 * (odds + bias), 0.0, 1.0) if odds < _BARRED else 0.0
    window[y, x] = min(lit, max(allowed - 12.5, 0.0) / 12.5)
    if window[y, x] > 0.0:
        activate(veiled, y, x, y + 1, x + 1)
        reach = SAMPLE_REACH + 1  # a sample's patch holds its neighbours
        activate(sampled, y - reach, x - reach, y + reach + 1, x + reach + 1)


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
def mean_colour(pixels: Array, full: float, cell: int, row: int, column: int) -> Colour:
    top, bottom = pixels_of(row, cell, pixels.shape[0])
    left, right = pixels_of(column, cell, pixels.shape[1] // 3)
    red, green, blue = 0.0, 0.0, 0.0
    for y in range(top, bottom):
        for x in range(left, right):
            r, g, b = colour_at(pixels, full, y, x)
            red, green, blue = red + r, green + g, blue + b
    unit = 1.0 / float((bottom - top) * (right - left))
    return red * unit, green * unit, blue * unit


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
