"""What a preset provides: each output is computed when it is first read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, kernel
from deglare.pipelines.frame import Frame, is_set, store_colour
from deglare.pipelines.tiles import count_marked, tile_grid

Stats: TypeAlias = dict[str, float | int | list[float]]
Readings: TypeAlias = dict[str, NDArray[Any]]
Past: TypeAlias = dict[str, Array]
"""What a stream carries from one frame to the next, on the device. Empty before the first."""
Value = TypeVar("Value")

# Kernels count into one int32 array, the tally. Its entries:
GLARE, REPAIRED, UNREPAIRED, IN_VIEW = range(4)

OUTLINE_WIDTH = 1 / 700
"""Of the overlay's line, as a share of the frame's size."""


class step(Generic[Value]):  # noqa: N801
    """`functools.cached_property`, without the lock that Python 3.11 shares among all instances."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, preset: object, _: type) -> Value:
        value = vars(preset)[self._compute.__name__] = self._compute(preset)
        return value


class Preset(ABC):
    mask: step[Array]
    probability: step[Array]
    repaired: step[Array]
    diffuse: step[Array]
    filled: step[Array]

    def __init__(
        self,
        frame: Frame,
        *,
        given_mask: Array | None,
        sensitivity: float,
        strength: float,
        past: Past | None = None,
    ) -> None:
        self.past = past or {}
        self.frame = frame
        self.given_mask = given_mask
        self.sensitivity = sensitivity
        self.strength = strength
        self.tally = frame.device.zeros((IN_VIEW + 1,), np.int32)

    def gauges(self) -> dict[str, Array]:
        """The small arrays that come back with the images."""
        return {"tally": self.tally}

    def remembered(self) -> Past:
        """The next frame's `past`. It shares no memory with an input or an output."""
        return {}

    @abstractmethod
    def stats(self, readings: Readings) -> Stats:
        """What the downloaded gauges say."""

    def counted(self, marked: Array, entry: int, tiles: Tiles | None = None) -> Array:
        """Add the marked pixels, which all lie in `tiles`, to an entry of the tally."""
        device = self.frame.device
        active = tiles.active if tiles else device.empty((0, 0), np.uint8)
        device.run(count_marked, tile_grid(marked.shape), marked, active, self.tally, entry)
        return marked

    def certainty(self) -> Array:
        """The `probability` of a mask that admits no doubt."""
        probability = self.frame.device.empty(self.frame.shape, np.uint8)
        self.frame.device.run(saturate, self.frame.shape, self.mask, probability)
        return probability

    def computed(self, name: str) -> bool:
        return name in vars(self)

    def share(self, count: int) -> float:
        return min(int(count) / (self.frame.shape[0] * self.frame.shape[1]), 1.0)

    @step
    def specular(self) -> Array:
        device, pixels = self.frame.device, self.frame.pixels
        specular = device.empty(pixels.shape, pixels.dtype)
        device.run(difference, pixels.shape, pixels, self.diffuse, specular)
        return specular

    @step
    def overlay(self) -> Array:
        frame = self.frame
        overlay = frame.device.copy(frame.pixels)
        width = max(1, round(OUTLINE_WIDTH * (frame.shape[0] * frame.shape[1]) ** 0.5))
        frame.device.run(outline, frame.shape, frame.white, self.mask, width, overlay)
        return overlay


@kernel()
def difference(y: int, x: int, pixels: Array, diffuse: Array, specular: Array) -> None:
    specular[y, x] = max(int(pixels[y, x]) - int(diffuse[y, x]), 0)


@kernel()
def saturate(y: int, x: int, mask: Array, probability: Array) -> None:
    probability[y, x] = 255 * int(mask[y, x])


@kernel(cost=2)
def outline(y: int, x: int, white: float, mask: Array, width: int, overlay: Array) -> None:
    """Green, just outside the mask, so that the glare itself stays visible."""
    if mask[y, x]:
        for k in range(-width, width + 1):
            if not is_set(mask, y + k, x):
                store_colour(overlay, white, y + k, x, (0.0, 1.0, 0.0))
            if not is_set(mask, y, x + k):
                store_colour(overlay, white, y, x + k, (0.0, 1.0, 0.0))
