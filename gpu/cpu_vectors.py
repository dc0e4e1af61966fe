"""Eight floats as one value, for Numba: a loop can then keep its sums in vector registers."""

# mypy: disable-error-code="untyped-decorator"

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from deglare.gpu.cpu_primitives import Emitter, element

LANES = 8
_LLVM = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _Vector("Vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LLVM))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number stands for a vector that has it in every lane."""
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_LLVM(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(symbol: Any, instruction: Any) -> None:
    @type_callable(symbol)
    def typed(_: Any) -> Any:
        return lambda a, b: _VECTOR if _VECTOR in (a, b) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = map(partial(_as_vector, context, builder), values, signature.args)
        return instruction(builder, *vectors)

    for kinds in (_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR):
        lower_builtin(symbol, *kinds)(emit)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _address(context: Any, builder: Any, kind: Any, floats: Any, index: Any) -> Any:
    return builder.bitcast(element(context, builder, kind, floats, index), _LLVM.as_pointer())


@intrinsic
def load(_: Any, floats: Any, index: Any) -> Emitter:
    """From a flat array, or from `scratch`."""
    return _VECTOR(floats, types.intp), lambda c, b, s, a: b.load(
        _address(c, b, floats, *a), align=4
    )


@intrinsic
def store(_: Any, floats: Any, index: Any, vector: Any) -> Emitter:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        value = _as_vector(context, builder, values[2], vector)
        builder.store(value, _address(context, builder, floats, *values[:2]), align=4)

    return types.none(floats, types.intp, vector), emit
