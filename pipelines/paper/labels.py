"""Labels the candidates by a mixture in S-V (Zimmerman-Moreno and Greenspan, section 2.2)."""

import numpy as np

from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.frame import TINY, Colour, Frame, colour_at
from deglare.pipelines.mixture import (
    BINS,
    COMPONENTS,
    MASS,
    MEAN_U,
    MEAN_V,
    bin_centre,
    bin_of,
    empty_histogram,
    fit_mixture,
    most_probable,
)

GLARE_COMPONENTS = 2
MOST_ITERATIONS = 40
WHITE, DIM_TISSUE = (0.05, 1.0), (0.6, 0.6)
"""EM starts on the line between these saturations and values."""
SPREAD = 0.1


def label_glare(frame: Frame, candidates: Array) -> Array:
    """The candidates that belong to the two brightest Gaussians."""
    device, pixels, white = frame.device, frame.pixels, frame.white
    mixture = fit_candidates(frame, candidates)
    is_glare, mask = device.empty((BINS * BINS,), np.uint8), device.empty(frame.shape, np.bool_)
    device.run(label_bins, (BINS, BINS), mixture, is_glare)
    device.run(label_pixels, frame.shape, pixels, white, candidates, is_glare, mask)
    return mask


def fit_candidates(frame: Frame, candidates: Array) -> Array:
    device = frame.device
    histogram = empty_histogram(device)
    device.run(count_candidates, frame.shape, frame.pixels, frame.white, candidates, histogram)
    return fit_mixture(
        device, histogram, first=WHITE, last=DIM_TISSUE, spread=SPREAD, iterations=MOST_ITERATIONS
    )


@inline
def saturation_value_bin(colour: Colour) -> int:
    r, g, b = colour
    value = max(r, g, b)
    # The offset keeps exact ratios, such as a half, off the edge between two bins.
    return bin_of((value - min(r, g, b)) / (value + TINY) + 2e-5, value)


@kernel()
def count_candidates(
    y: int, x: int, pixels: Array, white: float, candidates: Array, histogram: Array
) -> None:
    if candidates[y, x]:
        atomic_add(histogram, saturation_value_bin(colour_at(pixels, white, y, x)), 1)


@inline
def mean_intensity(mixture: Array, j: int) -> float:
    """Midway between the strongest and the weakest channel. An empty component ranks last."""
    intensity = mixture[j, MEAN_V] * (1.0 - 0.5 * mixture[j, MEAN_U])
    return float(intensity) if mixture[j, MASS] >= 0.5 else -1.0


@kernel()
def label_bins(row: int, column: int, mixture: Array, is_glare: Array) -> None:
    label = most_probable(mixture, bin_centre(row), bin_centre(column))
    brighter = 0
    for j in range(COMPONENTS):
        brighter += int(mean_intensity(mixture, j) > mean_intensity(mixture, label))
    is_glare[row * BINS + column] = brighter < GLARE_COMPONENTS


@kernel()
def label_pixels(
    y: int, x: int, pixels: Array, white: float, candidates: Array, is_glare: Array, mask: Array
) -> None:
    mask[y, x] = False
    if candidates[y, x]:
        mask[y, x] = is_glare[saturation_value_bin(colour_at(pixels, white, y, x))] != 0
