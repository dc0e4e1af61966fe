"""Coarse regions that may hold glare (Zimmerman-Moreno and Greenspan, Eq. 1-4)."""

import numpy as np

from deglare.gpu.language import Array, atomic_max, inline, kernel
from deglare.pipelines.frame import TINY, Colour, Frame, colour_at, is_set

LEAST_INTENSITY = 0.4
MOST_SATURATION = 0.6
STRONG_GRADIENT = 0.15
REACH = 10

_FIXED_POINT = 1 << 24  # atomics are integer
_RUN = 64  # pixels of a row that one position searches for the maxima


def find_candidates(frame: Frame) -> Array:
    """Bright, unsaturated pixels near a strong gradient."""
    device, pixels, white, shape = frame.device, frame.pixels, frame.white, frame.shape
    maxima, intensity = device.zeros((2,), np.int32), device.empty(shape)
    # Margins of zeros spare the loads a test, which bytes could not take in a vector.
    strong = device.zeros((shape[0], shape[1] + 2 * REACH), np.uint8)
    near_in_row = device.zeros((shape[0] + 2 * REACH, shape[1]), np.uint8)
    candidates = device.empty(shape, np.bool_)
    device.run(find_maxima, (shape[0], -(-shape[1] // _RUN)), pixels, white, intensity, maxima)
    device.run(mark_strong_gradients, shape, intensity, strong)
    device.run(spread_along_rows, shape, strong, near_in_row)
    device.run(mark_candidates, shape, pixels, white, frame.opaque, maxima, near_in_row, candidates)
    return candidates


@inline
def intensity_and_saturation(colour: Colour) -> tuple[float, float]:
    """Eq. 1 and 2. Black has no saturation."""
    r, g, b = colour
    intensity = (r + g + b) / 3.0
    return intensity, 1.0 - (min(r, g, b) + TINY) / (intensity + TINY)


@kernel(cost=_RUN)
def find_maxima(
    y: int, run: int, pixels: Array, white: float, intensity: Array, maxima: Array
) -> None:
    brightest, most_saturated = 0, 0
    for x in range(run * _RUN, min((run + 1) * _RUN, intensity.shape[1])):
        i, s = intensity_and_saturation(colour_at(pixels, white, y, x))
        intensity[y, x] = i
        brightest = max(brightest, int(i * float(_FIXED_POINT)))
        most_saturated = max(most_saturated, int(s * float(_FIXED_POINT)))
    if brightest > maxima[0]:  # spares most of the atomics; a stale read only costs one
        atomic_max(maxima, 0, brightest)
    if most_saturated > maxima[1]:
        atomic_max(maxima, 1, most_saturated)


@kernel()
def mark_strong_gradients(y: int, x: int, intensity: Array, strong: Array) -> None:
    """Eq. 4, by central differences; none across the frame's edge."""
    height, width = intensity.shape[0], intensity.shape[1]
    across = 0.5 * (intensity[y, x + 1] - intensity[y, x - 1]) if 0 < x < width - 1 else 0.0
    down = 0.5 * (intensity[y + 1, x] - intensity[y - 1, x]) if 0 < y < height - 1 else 0.0
    strong[y, x + REACH] = across * across + down * down > STRONG_GRADIENT * STRONG_GRADIENT


@kernel(cost=5)
def spread_along_rows(y: int, x: int, strong: Array, near: Array) -> None:
    found = 0
    for k in range(2 * REACH + 1):
        found |= int(strong[y, x + k])
    near[y + REACH, x] = found


@kernel(cost=5)
def mark_candidates(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    opaque: Array,
    maxima: Array,
    near_in_row: Array,
    candidates: Array,
) -> None:
    """Eq. 3. Saturation may equal its bound, so that a grey frame has candidates too."""
    found = 0
    for k in range(2 * REACH + 1):
        found |= int(near_in_row[y + k, x])
    i, s = intensity_and_saturation(colour_at(pixels, white, y, x))
    bright = i > LEAST_INTENSITY * (maxima[0] / _FIXED_POINT) + TINY
    pale = s <= MOST_SATURATION * (maxima[1] / _FIXED_POINT) + TINY
    candidates[y, x] = (found > 0) & bright & pale & is_set(opaque, y, x)
