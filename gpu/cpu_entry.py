"""Gives every kernel the same native signature, so that one loop can call any of them."""

from collections.abc import Iterable
from functools import cache, partial
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types

from deglare.gpu.cpu_cache import native_address
from deglare.gpu.cpu_linking import Linked
from deglare.gpu.cpu_source import cpu_source
from deglare.gpu.language import Kernel
from deglare.gpu.modules import load_module, module_name
from deglare.gpu.schedule import Buffer

BAND_FUNCTION = ir.FunctionType(ir.VoidType(), [ir.IntType(64), ir.IntType(64).as_pointer()])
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
    return native_address(variant.symbol, partial(_define_entry, variant))


def _define_entry(variant: Variant, library: Linked) -> None:
    """Numba's own wrappers would take as long to compile as a small kernel does."""
    run_band = load_module(variant.name, variant.source).run_band
    kinds = types.intp, *map(_numba_type, variant.signature)
    run_band.compile(kinds)
    compiled = run_band.overloads[kinds]
    context, module = compiled.target_context, library.create_ir_module(variant.name)
    entry = ir.Function(module, BAND_FUNCTION, variant.symbol)
    builder, (band, words) = ir.IRBuilder(entry.append_basic_block()), entry.args
    arguments = band, *_unpacked(context, builder, kinds[1:], words)
    context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, arguments)
    builder.ret_void()
    library.add_ir_module(module)
    library.add_linking_library(compiled.library)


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
