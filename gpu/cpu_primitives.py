"""The kernel language's primitives for Numba, in forms that LLVM can vectorise."""

# mypy: disable-error-code="untyped-decorator"

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from deglare.gpu.cpu_linking import inlined

float32 = np.float32
sqrt = math.sqrt
magnitude = abs

Emitter = tuple[Any, Callable[..., Any]]


@intrinsic
def to_int(_: Any, value: Any) -> Emitter:
    return types.int32(value), lambda c, b, s, a: c.cast(b, a[0], value, types.int32)


@intrinsic
def to_float(_: Any, value: Any) -> Emitter:
    via = value if isinstance(value, types.Float) else types.int32  # AVX2 cannot convert int64

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        narrow = context.cast(builder, arguments[0], value, via)
        return context.cast(builder, narrow, via, types.float32)

    return types.float32(value), emit


@intrinsic
def to_index(_: Any, value: Any) -> Emitter:
    """Unsigned, so that Numba emits no test for a negative index."""
    return types.uintp(value), lambda c, b, s, a: c.cast(b, a[0], value, types.uintp)


def _chooser(comparison: str, of_floats: str) -> Any:
    @intrinsic
    def choose(_: Any, a: Any, b: Any) -> Emitter | None:
        floats = isinstance(a, types.Float)
        if floats != isinstance(b, types.Float):
            return None
        common = types.float32 if floats else types.int32

        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            if not floats:
                return builder.select(builder.icmp_signed(comparison, *arguments), *arguments)
            # A running maximum that is a `select` becomes a masked store, which is slow on AVX2.
            single = ir.FloatType()
            function = builder.module.declare_intrinsic(
                of_floats, [single], ir.FunctionType(single, [single, single])
            )
            return builder.call(function, arguments, fastmath=["fast"])

        return common(common, common), emit

    return choose


smaller, larger = _chooser("<", "llvm.minnum"), _chooser(">", "llvm.maxnum")


def element(context: Any, builder: Any, kind: Any, values: Any, index: Any) -> Any:
    """The address of an element of a flat array, or of what a pointer points to."""
    if isinstance(kind, types.Array):
        values = context.make_array(kind)(context, builder, values).data
    return builder.gep(values, [index], inbounds=True)


def _atomic(operation: str) -> Any:
    @intrinsic
    def update(_: Any, array: Any, index: Any, value: Any) -> Emitter:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            address = element(context, builder, array, *arguments[:2])
            return builder.atomic_rmw(operation, address, arguments[2], "monotonic")

        return array.dtype(array, types.intp, array.dtype), emit

    return update


atomic_add, atomic_max, atomic_min = _atomic("add"), _atomic("max"), _atomic("min")


@intrinsic(prefer_literal=True)
def scratch(_: Any, count: Any) -> Emitter:
    """So many floats, on the stack."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            floats = builder.alloca(ir.ArrayType(ir.FloatType(), count.literal_value))
        floats.align = 64  # which aligns the whole stack frame: no spilled vector straddles lines
        return builder.bitcast(floats, ir.FloatType().as_pointer())

    return types.CPointer(types.float32)(count), emit


@intrinsic
def _from_bits(_: Any, bits: Any) -> Emitter:
    return types.float32(types.int32), lambda c, b, s, a: b.bitcast(a[0], ir.FloatType())


@intrinsic
def _to_bits(_: Any, value: Any) -> Emitter:
    return types.int32(types.float32), lambda c, b, s, a: b.bitcast(a[0], ir.IntType(32))


@inlined
def exp(x: Any) -> Any:
    """Within 3e-7 of libm's, whose call would stop a loop from vectorising."""
    # The lower bound keeps products of the result clear of denormals, which are slow.
    power = smaller(larger(x * float32(1.44269504), float32(-100)), float32(126))
    whole = np.floor(power)
    f = power - whole
    tail = float32(0.05582631) + f * (float32(0.00898934) + f * float32(0.00187758))
    fraction = float32(1) + f * (float32(0.69315308) + f * (float32(0.24015361) + f * tail))
    return fraction * _from_bits((to_int(whole) + 127) << 23)


@inlined
def log(x: Any) -> Any:
    """For x > 0: the exponent's bits, plus the series of 2 artanh on a mantissa near 1."""
    exponent = to_int(_to_bits(x) - 0x3F3504F3) >> 23  # the bits of sqrt(1/2)
    mantissa = _from_bits(_to_bits(x) - (exponent << 23))
    t = (mantissa - float32(1)) / (mantissa + float32(1))
    s = t * t
    series = t * (float32(2) + s * (float32(2 / 3) + s * (float32(2 / 5) + s * float32(2 / 7))))
    return series + to_float(exponent) * float32(0.69314718)
