"""Kernels compiled by `cupyx.jit`, on CuPy arrays, in one stream."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike, NDArray

from deglare.gpu.cache import load_module
from deglare.gpu.cuda_source import BLOCK, cuda_source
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


@cache
def compiled(kernel: Kernel[...]) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental")
        return load_module(kernel.name, cuda_source(kernel)).run


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise DeviceMemoryError("The GPU ran out of memory.") from error
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        raise DeviceError(f"CUDA failed: {error}") from error


class Cuda(Device):
    name = "cuda"

    @_our_errors()
    def __init__(self) -> None:
        model = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
        self.description = f"CuPy {cupy.__version__} on {model}"
        self._no_tiles = self.zeros((1, 1), np.uint8)

    @_our_errors()
    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Any:
        return cupy.empty(shape, dtype)

    @_our_errors()
    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Any:
        return cupy.zeros(shape, dtype)

    @_our_errors()
    def copy(self, array: Array) -> Array:
        return array.copy()

    def holds(self, array: object) -> bool:
        return isinstance(array, cupy.ndarray)

    @_our_errors()
    def upload(self, array: NDArray[Any]) -> Any:
        return cupy.asarray(array, order="C")

    @_our_errors()
    def download(self, *arrays: Array) -> list[NDArray[Any]]:
        return [cupy.asnumpy(array) for array in arrays]

    @_our_errors()
    def run(
        self,
        kernel: Kernel[Arguments],
        over: Shape | Tiles,
        /,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        shape, active = over if isinstance(over, Tiles) else (over, self._no_tiles)
        if blocks := math.prod(cells_across(shape, TILE_HEIGHT, TILE_WIDTH)):
            launch = *shape, isinstance(over, Tiles), active, *arguments
            compiled(kernel)((blocks,), (BLOCK,), tuple(map(as_kernel_argument, launch)))

    @_our_errors()
    def synchronise(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def memory_used(self) -> int:
        return int(cupy.get_default_memory_pool().total_bytes())
