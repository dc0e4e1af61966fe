"""All that a pipeline may ask of a device."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from deglare.gpu.language import Arguments, Array, Kernel

Shape: TypeAlias = tuple[int, ...]

TILE_HEIGHT = 8
TILE_WIDTH = 16


class Tiles(NamedTuple):
    """The part of a `shape` grid whose tiles are non-zero in `active`, a uint8 array."""

    shape: Shape
    active: Array


def cells_across(shape: Shape, height: int, width: int) -> Shape:
    """How many cells of `height` x `width` cover `shape`, down and across."""
    return -(-shape[0] // height), -(-shape[1] // width)


def as_kernel_argument(value: Any) -> Any:
    """Python's numbers as the types that kernels compute in; arrays as they are."""
    if isinstance(value, int | np.integer):
        return np.int32(value)
    if isinstance(value, float | np.floating):
        return np.float32(value)
    return value


class Device(ABC):
    """Work is queued in order. Only `download` and `synchronise` wait for it."""

    name: Literal["cpu", "cuda"]
    description: str

    @abstractmethod
    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        """An array that may hold anything, an earlier frame included."""

    @abstractmethod
    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array: ...

    @abstractmethod
    def copy(self, array: Array) -> Array: ...

    @abstractmethod
    def holds(self, array: object) -> bool:
        """Whether `array` is of this device's own type."""

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Array:
        """`array` on this device, C-contiguous. It may share memory, so only read it."""

    @abstractmethod
    def download(self, *arrays: Array) -> list[NDArray[Any]]:
        """The arrays on the host, after one wait."""

    @abstractmethod
    def run(
        self,
        kernel: Kernel[Arguments],
        over: Shape | Tiles,
        /,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        """Call `kernel(y, x, *arguments)` at each position of a 2-D grid."""

    @abstractmethod
    def synchronise(self) -> None:
        """Wait for queued work. Raises `DeviceError` if the device is broken."""

    @abstractmethod
    def memory_used(self) -> int:
        """Bytes held outside the host's memory."""
