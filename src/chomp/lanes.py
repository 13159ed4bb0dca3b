"""A short vector of floats for numba kernels, which LLVM keeps in SIMD registers.

Numba vectorises only innermost loops, so a sum over frames for many pixels, or a filter along
several traces, would go through memory at every step. With `Lanes` such a kernel reads like
scalar code and stays in registers, on any processor. Lanes never mix, except in `total`.

They support ``+ - * /``, ``max``, ``min``, ``math.sqrt``, and ``>``, which gives 1 or 0.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # type checkers should not see the generators' signatures


class Lanes(types.Type):
    def __init__(self, dtype: Any, n_bytes: int) -> None:
        self.dtype, self.count = dtype, 8 * n_bytes // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def accessors(n_bytes: int) -> tuple[Any, Any, Any]:
    """Return ``load(array, index)``, ``store(array, index, lanes)`` and ``splat(number)``.

    The lanes are the ``n_bytes`` of a C-contiguous array from ``array[index]`` on, where indices
    left out at the end are 0. Nothing checks the bounds. A whole number is splat as float64.
    """

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        lanes = Lanes(array.dtype, n_bytes)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            source, place = arguments
            return builder.load(_pointer(context, builder, array, source, place, lanes), align=1)

        return lanes(array, _index_type(array, index)), emit

    @intrinsic
    def store(_: Any, array: Any, index: Any, value: Any) -> Any:
        lanes = Lanes(array.dtype, n_bytes)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            target, place, vector = arguments
            builder.store(vector, _pointer(context, builder, array, target, place, lanes), align=1)

        return types.void(array, _index_type(array, index), lanes), emit

    @intrinsic
    def splat(_: Any, number: Any) -> Any:
        lanes = Lanes(number if isinstance(number, types.Float) else types.float64, n_bytes)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _as_vector(context, builder, arguments[0], number, lanes)

        return lanes(number), emit

    return load, store, splat


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Return the sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = map(cgutils.int32_t, range(lanes.count))
        numbers = [builder.extract_element(arguments[0], place) for place in places]
        return functools.reduce(builder.fadd, numbers)

    return lanes.dtype(lanes), emit


def _index_type(array: Any, index: Any) -> Any:
    if array.layout != "C":
        raise TypeError(f"lanes need a contiguous array, not {array}")
    return types.UniTuple(types.intp, len(index)) if hasattr(index, "types") else types.intp


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: Lanes) -> Any:
    array = context.make_array(kind)(context, builder, array)
    given = [index] if index.type == cgutils.intp_t else cgutils.unpack_tuple(builder, index)
    indices = given + [cgutils.intp_t(0)] * (kind.ndim - len(given))
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if kind == lanes:
        return value
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes.count)(None))


def _lanes_among(*kinds: Any) -> Lanes | None:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    extending.type_callable(function)(lambda context: lambda a, b: _lanes_among(a, b))

    @extending.lower_builtin(function, Lanes, Lanes)
    @extending.lower_builtin(function, Lanes, types.Number)
    @extending.lower_builtin(function, types.Number, Lanes)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        vectors = [_as_vector(context, builder, *pair, signature.return_type) for pair in pairs]
        return emit(builder, *vectors)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


_define(operator.add, _arithmetic("fadd"))
_define(operator.sub, _arithmetic("fsub"))
_define(operator.mul, _arithmetic("fmul"))
_define(operator.truediv, _arithmetic("fdiv"))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(operator.gt, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(">", a, b), a.type))
extending.type_callable(math.sqrt)(lambda context: lambda value: _lanes_among(value))


@extending.lower_builtin(math.sqrt, Lanes)
def _sqrt(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    lanes, vector = signature.return_type, arguments[0].type
    name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"
    root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector]), name)
    return builder.call(root, arguments)
