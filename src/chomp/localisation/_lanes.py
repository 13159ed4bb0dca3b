"""A short vector of floats for numba kernels, which LLVM keeps in SIMD registers.

Numba vectorises only innermost loops, so a sum over taps or frames for many pixels at once
would go through memory at every step. With `Lanes` it stays in registers, on any processor.
Offsets are flat indices into C-contiguous arrays, and nothing checks their bounds.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANE_BYTES = 128


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        count = 8 * LANE_BYTES // lanes.dtype.bitwidth
        super().__init__(manager, lanes, ir.VectorType(element, count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    data = cgutils.create_struct_proxy(array)(context, builder, value=arguments[0]).data
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read the values of ``array`` from ``offset`` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write ``lanes`` to ``array`` from ``offset`` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), generate


@intrinsic
def fill(_: Any, array: Any, value: Any) -> Any:
    """Repeat ``value`` in every lane, in the precision of ``array``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        first = builder.insert_element(vector(None), arguments[1], cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, vector.count)(None)
        return builder.shuffle_vector(first, first, everywhere)

    return Lanes(array.dtype)(array, array.dtype), generate


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """Return ``total + a · b``, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=("contract", "nsz"))
        return builder.fadd(arguments[0], product, flags=("contract", "nsz"))

    return total(total, total, total), generate
