"""Has Numba compile kernels. It compiles one at a time, so many are shared among processes."""

# mypy: disable-error-code="untyped-decorator"

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from deglare.gpu import cache as kernel_cache
from deglare.gpu.cpu_cache import is_kept, native_address
from deglare.gpu.cpu_primitives import Emitter
from deglare.gpu.cpu_source import cpu_source
from deglare.gpu.language import Kernel
from deglare.gpu.modules import load_module, module_name
from deglare.gpu.progress import follow
from deglare.gpu.schedule import Buffer

MOST_PROCESSES = 4
"""Each takes about 200 MB."""
KERNELS_A_PROCESS = 8
"""Fewer would not repay its start."""
BAND_FUNCTION = types.void(types.intp, types.CPointer(types.int64))
"""Takes a band's index and the arguments: a word for a number, and for an array one for its address
and one for each axis."""

Launch: TypeAlias = tuple[Kernel[...], tuple[Any, ...]]
"""Its arrays are `Buffer`s, the grid's tiles too."""
_source = cache(cpu_source)


class Variant(NamedTuple):
    name: str
    source: str
    """Of a module that has a `run_band`."""
    signature: tuple[Any, ...]
    """For each argument, a number's type; or an array's type and number of axes."""

    @property
    def symbol(self) -> str:
        return module_name(self.name, f"{self.source}{self.signature}")


def variant_of(kernel: Kernel[...], arguments: Iterable[Any]) -> Variant:
    signature = tuple(
        (value.dtype, len(value.shape)) if type(value) is Buffer else type(value)
        for value in arguments
    )
    return Variant(kernel.name, _source(kernel), signature)


def compile_ahead(variants: Iterable[Variant], *, cores: int) -> None:
    variants = dict.fromkeys(variants)
    missing = [variant for variant in variants if not is_kept(variant.symbol)]
    processes = min(cores, MOST_PROCESSES, len(missing) // KERNELS_A_PROCESS)
    if processes > 1 and kernel_cache.is_writable():
        _share_out(missing, processes)
    for variant in variants:
        address_of(variant)


@cache
def address_of(variant: Variant) -> int:
    """Of a BAND_FUNCTION."""
    name, source, signature = variant

    @intrinsic
    def run_unpacked(typing: Any, band: Any, words: Any) -> Emitter:
        run_band = numba.typeof(load_module(name, source).run_band)
        inner = run_band.get_call_type(typing, (band, *map(_numba_type, signature)), {})

        def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
            arguments = _unpacked(context, builder, inner.args[1:], values[1])
            context.get_function(run_band, inner)(builder, [values[0], *arguments])

        return types.none(band, words), emit

    def entry(band: int, words: Any) -> None:
        run_unpacked(band, words)

    return native_address(variant.symbol, entry, BAND_FUNCTION)


def _numba_type(entry: Any) -> Any:
    if isinstance(entry, tuple):
        return types.Array(numba.from_dtype(entry[0]), entry[1], "C")
    return numba.from_dtype(np.dtype(entry))


def _unpacked(context: Any, builder: Any, kinds: Iterable[Any], words: Any) -> list[Any]:
    read = (builder.load(builder.gep(words, [ir.IntType(64)(k)])) for k in range(sys.maxsize))
    values = []
    for kind in kinds:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder)
            data, shape = builder.inttoptr(next(read), array.data.type), []
            shape += [next(read) for _ in range(kind.ndim)]
            strides = [ir.IntType(64)(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
            for length in reversed(shape[1:]):
                strides.insert(0, builder.mul(strides[0], length))
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
            )
            values.append(array._getvalue())
        else:
            bits = builder.trunc(next(read), ir.IntType(kind.bitwidth))
            values.append(builder.bitcast(bits, context.get_value_type(kind)))
    return values


def _share_out(variants: list[Variant], processes: int) -> None:
    """They only fill the cache, so whatever one of them fails at is compiled here afterwards.

    Not `multiprocessing`, which would run the caller's script again.
    """
    compile_all = partial(
        subprocess.run,
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
    )
    # Neighbours share helpers. Each pair of processes works from two ends until they meet.
    orders = []
    for k in range(processes):
        start = (k + k % 2) * len(variants) // processes
        turned = variants[start:] + variants[:start]
        orders.append(pickle.dumps(turned[::-1] if k % 2 else turned))

    def count_kept() -> int:
        return sum(is_kept(variant.symbol) for variant in variants)

    with ThreadPoolExecutor(processes) as pool:
        work = [pool.submit(compile_all, input=order) for order in orders]
        follow(work, count_kept, of=len(variants), target="CPU")


if __name__ == "__main__":
    gc.disable()  # it would take much time, and find little
    parent = os.getppid()
    for order in pickle.load(sys.stdin.buffer):
        if os.getppid() == parent and not is_kept(order.symbol):  # unless the parent was stopped
            address_of(order)
    os._exit(0)  # freeing all that Numba made would take a second
