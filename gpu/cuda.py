"""Kernels compiled by `cupyx.jit`, on CuPy arrays, in CuPy's current device and stream."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from deglare.gpu.cuda_compiler import Signature, load_function, signature_of
from deglare.gpu.cuda_source import BLOCK
from deglare.gpu.device import (
    TILE_HEIGHT,
    TILE_WIDTH,
    Device,
    Shape,
    Tiles,
    as_kernel_argument,
    cells_across,
)
from deglare.gpu.errors import DeviceError, DeviceMemoryError
from deglare.gpu.language import Arguments, Array, Kernel

# isort: split
import cupy  # after cuda_compiler, which tells it where to cache

_OUT_OF_MEMORY = 2  # the status of both the runtime and the driver
_NO_MEMORY = "The GPU ran out of memory."

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def _our_errors(method: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    @wraps(method)
    def translated(*arguments: Parameters.args, **options: Parameters.kwargs) -> Returned:
        try:
            return method(*arguments, **options)
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise DeviceMemoryError(_NO_MEMORY) from error
        except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
            if error.status == _OUT_OF_MEMORY:
                raise DeviceMemoryError(_NO_MEMORY) from error
            raise DeviceError(f"CUDA failed: {error}") from error

    return translated


class Cuda(Device):
    name = "cuda"

    @_our_errors
    def __init__(self) -> None:
        model = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.get_device_id())["name"].decode()
        self.description = f"CuPy {cupy.__version__} on {model}"
        self._no_tiles = self.empty((1, 1), np.uint8)  # a placeholder that no kernel reads
        self._functions: dict[tuple[int, Kernel[...], Signature], Any] = {}

    @_our_errors
    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Any:
        return cupy.empty(shape, dtype)

    @_our_errors
    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Any:
        return cupy.zeros(shape, dtype)

    @_our_errors
    def copy(self, array: Array) -> Any:
        duplicate = cupy.empty(array.shape, array.dtype)
        cupy.copyto(duplicate, array)  # a memcpy; `array.copy()` would compile a kernel
        return duplicate

    def holds(self, array: object) -> bool:
        return isinstance(array, cupy.ndarray)

    @_our_errors
    def upload(self, array: NDArray[Any]) -> Any:
        return cupy.asarray(array, order="C")

    @_our_errors
    def download(self, *arrays: Array) -> list[NDArray[Any]]:
        # The first copy waits for the queue, and the rest find it empty.
        return [cupy.asnumpy(array) for array in arrays]

    @_our_errors
    def run(
        self,
        kernel: Kernel[Arguments],
        over: Shape | Tiles,
        /,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        shape, active = over if isinstance(over, Tiles) else (over, self._no_tiles)
        launch = [
            value if isinstance(value, cupy.ndarray) else as_kernel_argument(value)
            for value in (*shape, isinstance(over, Tiles), active, *arguments)
        ]
        signature = signature_of(launch)
        key = cupy.cuda.get_device_id(), kernel, signature
        # Loaded even for an empty grid, so that a warm-up on any frame leaves nothing to compile.
        if (function := self._functions.get(key)) is None:
            function = self._functions[key] = load_function(kernel, signature)
        down, across = cells_across(shape, TILE_HEIGHT, TILE_WIDTH)
        if down > 0 and across > 0:  # CuPy would run an empty grid as one block
            function((down * across,), (BLOCK,), launch)

    @_our_errors
    def synchronise(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    @_our_errors
    def memory_used(self) -> int:
        return int(cupy.get_default_memory_pool().total_bytes())
