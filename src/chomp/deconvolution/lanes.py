"""A numba type that holds one number from each of four traces in a SIMD register.

A Kalman filter cannot be vectorised along time, and numba will not keep the states of several
filters in registers by itself. With this type a kernel reads like scalar code and advances four
traces at once. Lanes never mix, so a trace's result does not depend on its neighbours.

Lanes support ``+ - * /``, ``max``, ``min``, ``math.sqrt``, and ``>``, which gives 1 or 0.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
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


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = arguments[1]
    if signature.args[1] != types.intp:
        plane, frame = cgutils.unpack_tuple(builder, row)
        row = builder.add(builder.mul(plane, builder.extract_value(array.shape, 1)), frame)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [row])


def _index_type(array: Any) -> Any:
    if array.dtype != types.float64 or array.layout != "C":
        raise TypeError(f"lanes need a contiguous float64 array, not {array}")
    return types.UniTuple(types.intp, 2) if array.ndim == 3 else types.intp


@intrinsic
def _load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return ``array[index]``, where the index leaves only the last axis, of ``LANES`` numbers."""

    def emit(*call: Any) -> Any:
        return call[1].load(_pointer(*call), align=8)

    return _lanes(array, _index_type(array)), emit


@intrinsic
def _store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Set ``array[index]``."""

    def emit(*call: Any) -> None:
        call[1].store(call[3][2], _pointer(*call), align=8)

    return types.void(array, _index_type(array), _lanes), emit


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
_define(operator.gt, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), _VECTOR))
type_callable(math.sqrt)(lambda context: lambda value: _lanes if value == _lanes else None)


@lower_builtin(math.sqrt, _lanes)
def _sqrt(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
