"""The Bayesian estimate of Λmax, and the specular term it implies (Chwyl et al., Eq. 5-10).

Colours here are balanced, so that the lamp is white.
"""

from math import exp

from deglare.gpu.device import Device, Shape, Tiles
from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.frame import TINY, Colour, clamp

SIGMA_1 = 0.272
SIGMA_2 = 0.0172
HUE_GAIN = 4.0
"""Stretches hue to the range for which the paper chose σ1 and σ2."""
HUE_NOISE = 0.05
"""Below this chroma a hue is mostly noise, and fades to neutral."""
LEAST_COLOUR = 0.1
"""Floor of 3Λ - 1, Eq. 5's divisor, which vanishes on grey."""

# A guide holds what the sampler needs of each pixel, with a margin of one for the patches.
HUE_A, HUE_B, SIGMA_MAX, TRUST = range(4)


def guide_shape(shape: Shape) -> Shape:
    return 4, shape[0] + 2, shape[1] + 2


def estimate_lambda_max(
    device: Device, guide: Array, over: Shape | Tiles, *, reach: int, samples: int
) -> Array:
    """Λmax from `samples` pixels within `reach` of each."""
    estimate = device.empty(over.shape if isinstance(over, Tiles) else over)
    device.run(posterior_mean, over, guide, reach, samples, estimate)
    return estimate


@inline
def sigma_max(colour: Colour) -> float:
    """Eq. 7. Black counts as grey."""
    r, g, b = colour
    return (max(r, g, b) + TINY) / (r + g + b + 3.0 * TINY)


@inline
def store_guide(guide: Array, y: int, x: int, colour: Colour, trust: float) -> None:
    """`trust` is the prior belief that the pixel is diffuse, and weights it as a sample.

    Patches hold a hue that white light cannot shift, so that glare finds its own tissue.
    """
    r, g, b = colour
    scale = HUE_GAIN / (r + g + b - 3.0 * min(r, g, b) + HUE_NOISE)
    guide[HUE_A, y, x] = (r - g) * 0.70710678 * scale
    guide[HUE_B, y, x] = (r + g - 2.0 * b) * 0.40824829 * scale
    guide[SIGMA_MAX, y, x] = sigma_max(colour)
    guide[TRUST, y, x] = trust


@inline
def hue_distance(guide: Array, y: int, x: int, qy: int, qx: int) -> float:
    a = guide[HUE_A, y, x] - guide[HUE_A, qy, qx]
    b = guide[HUE_B, y, x] - guide[HUE_B, qy, qx]
    return float(a * a + b * b)


@inline
def patch_distance(guide: Array, y: int, x: int, qy: int, qx: int) -> float:
    """Mean squared difference of two patches, each a pixel and its four neighbours."""
    return 0.1 * (
        hue_distance(guide, y, x, qy, qx)
        + hue_distance(guide, y - 1, x, qy - 1, qx)
        + hue_distance(guide, y + 1, x, qy + 1, qx)
        + hue_distance(guide, y, x - 1, qy, qx - 1)
        + hue_distance(guide, y, x + 1, qy, qx + 1)
    )


@inline
def draw(k: int, stride: int) -> int:
    """The k-th number, 0 to 4095, of a sequence that covers its range evenly (quasi-Monte Carlo).

    Every pixel draws the same offsets: a row then loads its samples contiguously, rows show no
    streaks, and a result can be reproduced.
    """
    return ((k + 1) * stride + 2048) & 4095


@kernel(cost=100)
def posterior_mean(y: int, x: int, guide: Array, reach: int, samples: int, estimate: Array) -> None:
    """Eq. 8, as the mean of the samples' weighted histogram. The pixel's own σmax is the prior."""
    mass = TINY * TINY
    moment = mass * guide[SIGMA_MAX, y + 1, x + 1]
    for k in sweep(samples):
        qy = y + ((draw(k, 3355) * (2 * reach + 1)) >> 12) - reach
        qx = x + ((draw(k, 2749) * (2 * reach + 1)) >> 12) - reach
        if 0 <= qy < estimate.shape[0] and 0 <= qx < estimate.shape[1]:
            distance = patch_distance(guide, y + 1, x + 1, qy + 1, qx + 1)
            accepted = draw(k, 2251) / 4096 < exp(SIGMA_1 - distance)  # Eq. 9
            weight = exp(-distance / SIGMA_2) if accepted else 0.0  # Eq. 10
            weight *= guide[TRUST, qy + 1, qx + 1]
            mass += weight
            moment += weight * guide[SIGMA_MAX, qy + 1, qx + 1]
    estimate[y, x] = moment / mass


@inline
def specular_term(colour: Colour, lambda_max: float) -> float:
    """Eq. 5, kept between no light and all that the weakest channel holds."""
    r, g, b = colour
    light = ((r + g + b) * lambda_max - max(r, g, b)) / max(3.0 * lambda_max - 1.0, LEAST_COLOUR)
    return clamp(light, 0.0, min(r, g, b))
