"""Work written down once, so that a device can repeat it on other inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deglare.gpu.language import Array, Kernel, Shape


class Buffer(NamedTuple):
    """Stands for an array. Buffers with one `slot` are views of the same memory."""

    slot: int
    shape: Shape
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def reshape(self, *shape: int) -> Self:
        return self._replace(shape=shape)

    def among(self, slots: Mapping[int, Array]) -> Array:
        array = slots[self.slot]
        return array if array.shape == self.shape else array.reshape(self.shape)


class Step(NamedTuple):
    """A kernel's launch; or, by name, the device's method that writes the first argument."""

    action: Kernel[...] | str
    arguments: tuple[Any, ...]

    def run(self, device: Any, slots: Mapping[int, Array]) -> None:
        action, given = self
        arguments = [value.among(slots) if type(value) is Buffer else value for value in given]
        if isinstance(action, Kernel):
            device.launch(action, arguments)
        else:
            getattr(device, action)(*arguments)


Layouts: TypeAlias = tuple[tuple[str, Shape, np.dtype[Any]], ...]
"""The name, shape and type of each of some arrays."""


@dataclass(frozen=True, eq=False)
class Schedule:
    steps: list[Step]
    inputs: dict[str, Buffer]
    outputs: dict[str, Buffer]
    """None shares memory with an input, or with another."""
    constants: dict[int, NDArray[Any]]
    scratch: list[Buffer]
    """What is to be allocated: the slots that hold neither an input nor a constant."""

    def launches(self) -> Iterator[tuple[Kernel[...], tuple[Any, ...]]]:
        return ((action, rest) for action, rest in self.steps if isinstance(action, Kernel))
