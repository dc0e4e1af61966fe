"""All that a pipeline may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from deglare.gpu.language import Arguments, Array, Kernel
from deglare.gpu.language import Shape as Shape
from deglare.gpu.schedule import Schedule

TILE_HEIGHT = 8
TILE_WIDTH = 16


class Tiles(NamedTuple):
    """The part of a `shape` grid whose tiles are non-zero in `active`, a uint8 array."""

    shape: Shape
    active: Array


def cells_across(shape: Shape, height: int, width: int) -> Shape:
    """How many cells of `height` x `width` cover `shape`, down and across."""
    return -(-shape[0] // height), -(-shape[1] // width)


def _as_kernel_argument(value: Any) -> Any:
    """Python's numbers as the types that kernels compute in; arrays as they are."""
    if isinstance(value, int | np.integer):
        return np.int32(value)
    if isinstance(value, float | np.floating):
        return np.float32(value)
    return value


class Device(ABC):
    """Work is queued in order. Only transfers, `replay` and `synchronise` wait for it."""

    name: Literal["cpu", "cuda"]
    description: str

    @abstractmethod
    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        """An array that may hold anything, an earlier frame included."""

    @abstractmethod
    def clear(self, array: Array) -> None: ...

    @abstractmethod
    def copy_into(self, target: Array, source: Array) -> None: ...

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
    def launch(self, kernel: Kernel[...], arguments: list[Any]) -> None:
        """`arguments` are the grid's height and width, its active tiles, and the kernel's own."""

    def constant(self, array: NDArray[Any]) -> Array:
        """`upload`, for an array that never changes and is kept for good."""
        return self.upload(array)

    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Array:
        array = self.empty(shape, dtype)
        self.clear(array)
        return array

    def copy(self, array: Array) -> Array:
        duplicate = self.empty(array.shape, array.dtype)
        self.copy_into(duplicate, array)
        return duplicate

    def run(
        self,
        kernel: Kernel[Arguments],
        over: Shape | Tiles,
        /,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        """Call `kernel(y, x, *arguments)` at each position of a 2-D grid."""
        shape, active = over if isinstance(over, Tiles) else (over, None)
        self.launch(kernel, list(map(_as_kernel_argument, (*shape, active, *arguments))))

    def compile(self, schedules: Iterable[Schedule]) -> None:  # noqa: B027
        """Make these schedules' kernels ready, side by side. A launch would compile its own."""

    def replay(
        self, schedule: Schedule, inputs: Mapping[str, Array], *, fetch: Collection[str]
    ) -> dict[str, Array]:
        """The schedule's outputs: on the host if `fetch` names them, and else on this device."""
        raise NotImplementedError

    def fetched(self, arrays: dict[str, Array], names: Collection[str]) -> dict[str, Array]:
        """`arrays`, with the named ones downloaded."""
        downloaded = self.download(*[arrays[name] for name in names])
        return arrays | dict(zip(names, downloaded, strict=True))

    def synchronise(self) -> None:  # noqa: B027
        """Wait for queued work. Raises `DeviceError` if the device is broken."""

    def memory_used(self) -> int:
        """Bytes held outside the host's memory."""
        return 0
