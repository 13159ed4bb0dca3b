"""A numba type that holds one number from each of four traces in a SIMD register.

A Kalman filter cannot be vectorised along time, and numba will not keep the states of several
filters in registers by itself. With this type a kernel reads like scalar code and advances four
traces at once. Lanes never mix, so a trace's result does not depend on its neighbours.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float64)
    vector = _VECTOR(ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, number, _INDEX(lane))
    return vector


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [arguments[1]])


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def _load(typing_context: Any, array: Any, row: Any) -> Any:
    """Return ``array.reshape(-1, LANES)[row]`` of a contiguous array."""

    def emit(*call: Any) -> Any:
        return call[1].load(_row_pointer(*call), align=8)

    return (_lanes(array, types.intp), emit) if _holds_lanes(array) else None


@intrinsic
def _store(typing_context: Any, array: Any, row: Any, value: Any) -> Any:
    """Set ``array.reshape(-1, LANES)[row]`` of a contiguous array."""

    def emit(*call: Any) -> None:
        call[1].store(call[3][2], _row_pointer(*call), align=8)

    return (types.void(array, types.intp, _lanes), emit) if _holds_lanes(array) else None


@intrinsic
def _splat(typing_context: Any, number: Any) -> Any:
    """Return the number in every lane."""
    return _lanes(number), lambda context, builder, _, args: _vector(
        context, builder, *args, number
    )


@intrinsic
def _total(typing_context: Any, value: Any) -> Any:
    """Return the sum over the lanes."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        numbers = [builder.extract_element(arguments[0], _INDEX(lane)) for lane in range(LANES)]
        return functools.reduce(builder.fadd, numbers)

    return types.float64(_lanes), emit


# Type checkers should not see the signatures of the code generators.
load: Any = _load
store: Any = _store
splat: Any = _splat
total: Any = _total


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    @lower_builtin(function, _lanes, _lanes)
    @lower_builtin(function, _lanes, types.Number)
    @lower_builtin(function, types.Number, _lanes)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_vector(context, builder, *pair) for pair in pairs))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


_define(operator.add, _arithmetic("fadd"))
_define(operator.sub, _arithmetic("fsub"))
_define(operator.mul, _arithmetic("fmul"))
_define(operator.truediv, _arithmetic("fdiv"))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
