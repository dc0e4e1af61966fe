"""An image on a device, and how kernels read and write its pixels."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from deglare.gpu.device import Device, Shape
from deglare.gpu.language import Array, inline

Colour: TypeAlias = tuple[float, float, float]

TINY = 1e-6
"""Keeps a quotient finite where black pixels or empty windows make its divisor zero."""


@dataclass(frozen=True)
class Frame:
    device: Device
    pixels: Array
    """Height x (3 x width): with the channels folded in, their stride is known when compiling."""
    white: float
    """The value at which the sensor clips."""
    opaque: Array
    """False on transparent pixels, or empty if there are none. Read it with `is_set`."""

    @classmethod
    def upload(
        cls, device: Device, rgb: Array, *, bits: int = 8, opaque: Array | None = None
    ) -> Self:
        return cls(
            device,
            pixels=device.upload(rgb).reshape(rgb.shape[0], 3 * rgb.shape[1]),
            white=2.0**bits - 1,
            opaque=device.empty((0, 0), np.bool_) if opaque is None else device.upload(opaque),
        )

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1] // 3

    @property
    def has_transparency(self) -> bool:
        return self.opaque.shape[0] > 0


@inline
def colour_at(pixels: Array, white: float, y: int, x: int) -> Colour:
    """A pixel's channels, from 0 to 1."""
    unit = 1.0 / white
    return (
        float(pixels[y, 3 * x]) * unit,
        float(pixels[y, 3 * x + 1]) * unit,
        float(pixels[y, 3 * x + 2]) * unit,
    )


@inline
def store_colour(pixels: Array, white: float, y: int, x: int, colour: Colour) -> None:
    pixels[y, 3 * x] = int(clamp(colour[0], 0.0, 1.0) * white + 0.5)
    pixels[y, 3 * x + 1] = int(clamp(colour[1], 0.0, 1.0) * white + 0.5)
    pixels[y, 3 * x + 2] = int(clamp(colour[2], 0.0, 1.0) * white + 0.5)


@inline
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inline
def mix(a: Colour, b: Colour, share: float) -> Colour:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


@inline
def within(plane: Array, y: int, x: int) -> bool:
    return 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1]


@inline
def is_set(plane: Array, y: int, x: int) -> bool:
    """True beyond the edge, so that an empty plane stands for one that is set everywhere."""
    return int(plane[y, x]) != 0 if within(plane, y, x) else True


@inline
def value_at(plane: Array, y: int, x: int) -> float:
    """Zero beyond the edge: that vectorises, where a clamped index would gather."""
    return float(plane[y, x]) if within(plane, y, x) else 0.0
