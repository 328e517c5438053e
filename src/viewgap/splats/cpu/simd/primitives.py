"""Teaches Numba a vector of 16 floats, and how to call functions that are written in LLVM IR.

LLVM holds such a vector in one AVX-512, two AVX2 or four NEON registers. Nothing is left to the
auto-vectoriser, and sums are taken in the same order on all of them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

WIDTH = 16

Lanes: TypeAlias = Any
"""16 float32 values. A number in its place stands for 16 copies."""
Mask: TypeAlias = Any
"""16 truth values."""
Memory: TypeAlias = Any
"""A contiguous array, or space on the stack."""
Ir: TypeAlias = Any
"""An LLVM builder, type or value."""

INT32, INT64 = ir.IntType(32), ir.IntType(64)
FLOATS, INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(INT32, WIDTH)


class VectorType(types.Type):  # type: ignore[misc]
    pass


LANES, MASK = VectorType("Lanes"), VectorType("Mask")
INDEX, NOTHING = types.int64, types.none
AS_GIVEN = None


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        vector = FLOATS if kind == LANES else ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, kind, vector)


class Span(NamedTuple):
    """What a primitive gets for a `Memory` argument."""

    data: Ir
    size: Ir


def primitive(
    result: Any, *parameters: Any, operators: Sequence[Any] = ()
) -> Callable[[Callable[..., Ir]], Any]:
    """Makes `emit(builder, *values)` a function that kernels call without the builder.

    It also stands for the `operators`, wherever one of their operands is a vector.
    """

    def define(emit: Callable[..., Ir]) -> Any:
        def lower(context: Any, builder: Ir, signature: Any, values: Sequence[Ir]) -> Ir:
            pairs = zip(signature.args, values, strict=True)
            value = emit(builder, *(_unwrap(context, builder, *pair) for pair in pairs))
            if isinstance(result, types.BaseTuple):
                return context.make_tuple(builder, result, value)
            return context.get_dummy_value() if result == NOTHING else value

        for function in (emit, *operators):
            _declare(function, result, parameters, is_operator=function is not emit)
            accepted = [types.Any if kind is AS_GIVEN else kind for kind in parameters]
            lower_builtin(function, *accepted)(lower)
        return emit

    return define


def _declare(function: Any, result: Any, parameters: Sequence[Any], is_operator: bool) -> None:
    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, given: Sequence[Any], keywords: Any) -> Any:
            if is_operator and not (
                parameters[0] in given
                and all(isinstance(kind, VectorType | types.Number) for kind in given)
            ):
                return None
            pairs = zip(parameters, given, strict=True)
            return result(*(found if kind is AS_GIVEN else kind for kind, found in pairs))

    infer_global(function, types.Function(Template))


def _unwrap(context: Any, builder: Ir, kind: Any, value: Ir) -> Any:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        return Span(array.data, array.nitems)
    if isinstance(kind, types.CPointer):
        return Span(value, None)
    if isinstance(kind, types.BaseTuple):
        return cgutils.unpack_tuple(builder, value)
    return value


@lower_cast(types.Number, LANES)  # type: ignore[untyped-decorator]
def _number_to_lanes(context: Any, builder: Ir, source: Any, target: Any, value: Ir) -> Ir:
    return broadcast(builder, context.cast(builder, value, source, types.float32))


def broadcast(builder: Ir, value: Ir) -> Ir:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), None)
    return shuffle(builder, builder.insert_element(empty, value, INT32(0)), empty, [0] * WIDTH)


def shuffle(builder: Ir, a: Ir, b: Ir, picks: Sequence[int]) -> Ir:
    """The elements of `a` followed by `b`, at the positions `picks`."""
    return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(picks))(list(picks)))


def call(builder: Ir, name: str, result: Ir, *values: Ir) -> Ir:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)
