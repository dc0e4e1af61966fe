"""Gives every kernel the same native signature, so that one loop can call any of them."""

# mypy: disable-error-code="untyped-decorator"

from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from deglare.gpu.cpu_cache import native_address
from deglare.gpu.cpu_primitives import Emitter
from deglare.gpu.cpu_source import cpu_source
from deglare.gpu.language import Kernel
from deglare.gpu.modules import load_module, module_name
from deglare.gpu.schedule import Buffer

BAND_FUNCTION = types.void(types.intp, types.CPointer(types.int64))
"""Takes a band's index and the arguments: a word for a number, and for an array one for its address
and one for each axis."""

Launch: TypeAlias = tuple[Kernel[...], tuple[Any, ...]]
"""The grid's height, width and tiles, and then the kernel's own arguments."""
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
        (value.dtype, len(value.shape)) if isinstance(value, (Buffer, np.ndarray)) else type(value)
        for value in arguments
    )
    return Variant(kernel.name, _source(kernel), signature)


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
    read = (builder.load(builder.gep(words, [ir.IntType(64)(k)])) for k in count())
    values = []
    for kind in kinds:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder)
            data = builder.inttoptr(next(read), array.data.type)
            shape = [next(read) for _ in range(kind.ndim)]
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
