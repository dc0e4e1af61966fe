"""A mixture of four Gaussians over two features, fitted by EM (Zimmerman-Moreno, Eq. 5 and 6).

Both features run from 0 to 1. EM sees only their histogram, so its cost does not grow with the
frame. A histogram may have two layers, one for each of two classes that are known beforehand: the
first two components then fit the first layer, and the others the second.
"""

from math import exp, log

import numpy as np

from deglare.gpu.device import Device
from deglare.gpu.language import Array, inline, kernel, sweep

COMPONENTS = 4
BINS = 64
LAYER = BINS * BINS
BIN_VARIANCE = 1 / (12 * BINS**2)
"""The spread that binning hides. Added to each variance, it also keeps EM from collapsing."""
TOLERANCE = 1e-4
"""EM stops when no mean moves further than this."""
LEAST_MASS = 1e-3
BARRED = -1e9
"""Added to the log density of a component of the other class."""

_STRIPS = 4  # of a histogram's columns: the CPU's threads share out a grid by its rows

# A mixture has a row per component. Its columns:
MEAN_U, MEAN_V, PRECISION_UU, PRECISION_UV, PRECISION_VV, LOG_SCALE, MASS, SHIFT = range(8)


def empty_histogram(device: Device, *, layers: int = 1) -> Array:
    """Counts, indexed by `bin_of`, and by LAYER more in a second layer."""
    return device.zeros((layers * LAYER,), np.int32)


def fit_mixture(
    device: Device,
    histogram: Array,
    *,
    first: tuple[float, float],
    last: tuple[float, float],
    spread: float,
    iterations: int,
    least_variance: float = BIN_VARIANCE,
) -> Array:
    """Run EM from equal, round components in a line from `first` to `last`.

    The host never waits: once the means have settled, the remaining launches do nothing.
    """
    mixture = device.empty((COMPONENTS, SHIFT + 1))
    moments = device.empty((COMPONENTS, 6, BINS))
    device.run(line_up, (1, COMPONENTS), *first, *last, spread * spread, mixture)
    for _ in range(iterations):
        device.run(expect, (COMPONENTS * _STRIPS, BINS // _STRIPS), histogram, mixture, moments)
        device.run(maximise, (1, COMPONENTS), moments, least_variance, mixture)
    return mixture


@inline
def bin_of(u: float, v: float) -> int:
    return min(max(int(u * float(BINS)), 0), BINS - 1) * BINS + min(
        max(int(v * float(BINS)), 0), BINS - 1
    )


@inline
def bin_centre(index: int) -> float:
    return (float(index) + 0.5) / float(BINS)


@inline
def log_density(mixture: Array, j: int, u: float, v: float) -> float:
    """log of α_j f(x | μ_j, Σ_j), up to a constant that all components share."""
    du, dv = u - mixture[j, MEAN_U], v - mixture[j, MEAN_V]
    distance = (
        mixture[j, PRECISION_UU] * du * du
        + mixture[j, PRECISION_UV] * du * dv * 2.0
        + mixture[j, PRECISION_VV] * dv * dv
    )
    return float(mixture[j, LOG_SCALE] - 0.5 * distance)


@inline
def most_probable(mixture: Array, u: float, v: float) -> int:
    """Eq. 6."""
    best = 0
    for j in range(1, COMPONENTS):
        if log_density(mixture, j, u, v) > log_density(mixture, best, u, v):
            best = j
    return best


@inline
def store_shape(mixture: Array, j: int, mass: float, uu: float, uv: float, vv: float) -> None:
    determinant = uu * vv - uv * uv
    mixture[j, PRECISION_UU] = vv / determinant
    mixture[j, PRECISION_UV] = -uv / determinant
    mixture[j, PRECISION_VV] = uu / determinant
    mixture[j, LOG_SCALE] = log(mass) - 0.5 * log(determinant)


@kernel()
def line_up(
    _: int, j: int, u0: float, v0: float, u1: float, v1: float, variance: float, mixture: Array
) -> None:
    along = j / (COMPONENTS - 1)
    mixture[j, MEAN_U] = u0 + (u1 - u0) * along
    mixture[j, MEAN_V] = v0 + (v1 - v0) * along
    mixture[j, MASS] = 0.0
    mixture[j, SHIFT] = 1.0
    store_shape(mixture, j, 1.0, variance, 0.0, variance)


@kernel()
def expect(strip: int, x: int, histogram: Array, mixture: Array, moments: Array) -> None:
    """One column's share of component j's moments, centred on its mean so that float32 will do."""
    j, column = strip // _STRIPS, strip % _STRIPS * (BINS // _STRIPS) + x
    shift = max(mixture[0, SHIFT], mixture[1, SHIFT], mixture[2, SHIFT], mixture[3, SHIFT])
    v = bin_centre(column)
    layered = histogram.shape[0] > LAYER
    start = (j >> 1) * LAYER if layered else 0
    bar_first, bar_last = BARRED if start > 0 else 0.0, BARRED if layered and j < 2 else 0.0
    mass, first, second = 0.0, 0.0, 0.0
    for row in sweep(BINS if shift > TOLERANCE else 0):
        u = bin_centre(row)
        a, b = log_density(mixture, 0, u, v) + bar_first, log_density(mixture, 1, u, v) + bar_first
        c, d = log_density(mixture, 2, u, v) + bar_last, log_density(mixture, 3, u, v) + bar_last
        top = max(a, b, c, d)
        evidence = exp(a - top) + exp(b - top) + exp(c - top) + exp(d - top)
        responsibility = exp(log_density(mixture, j, u, v) - top) / evidence
        share = responsibility * float(histogram[start + row * BINS + column])
        du = u - mixture[j, MEAN_U]
        mass += share
        first += share * du
        second += share * du * du
    dv = v - mixture[j, MEAN_V]
    moments[j, 0, column] = mass
    moments[j, 1, column] = first
    moments[j, 2, column] = mass * dv
    moments[j, 3, column] = second
    moments[j, 4, column] = first * dv
    moments[j, 5, column] = mass * dv * dv


@inline
def summed(moments: Array, j: int, moment: int) -> float:
    total = 0.0
    for column in range(BINS):
        total += moments[j, moment, column]
    return total


@kernel()
def maximise(_: int, j: int, moments: Array, least_variance: float, mixture: Array) -> None:
    mass = summed(moments, j, 0)
    if mass < LEAST_MASS:  # EM has settled, or nothing belongs to this component
        mixture[j, SHIFT] = 0.0
        return
    du, dv = summed(moments, j, 1) / mass, summed(moments, j, 2) / mass
    uu = summed(moments, j, 3) / mass - du * du + least_variance
    uv = summed(moments, j, 4) / mass - du * dv
    vv = summed(moments, j, 5) / mass - dv * dv + least_variance
    mixture[j, MEAN_U] += du
    mixture[j, MEAN_V] += dv
    mixture[j, MASS] = mass
    mixture[j, SHIFT] = max(abs(du), abs(dv))
    store_shape(mixture, j, mass, uu, uv, vv)
