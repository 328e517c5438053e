"""Arithmetic on 16 floats at once. Importing this gives `Lanes` and `Mask` their operators."""

import math
import operator
from typing import Any

from llvmlite import ir

from viewgap.splats.cpu.jit import inline
from viewgap.splats.cpu.simd.primitives import (
    FLOATS,
    INDEX,
    INT64,
    INTS,
    LANES,
    MASK,
    WIDTH,
    Ir,
    Lanes,
    call,
    primitive,
)

LOG2_E = math.log2(math.e)
_ROUNDER = 1.5 * 2**23
"""Adding this rounds a float32 to a whole number, and leaves that in its low bits."""


def _arithmetic(instruction: str, *operators: Any) -> None:
    @primitive(LANES, LANES, LANES, operators=operators)
    def emit(builder: Ir, a: Ir, b: Ir) -> Ir:
        return getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(symbol: str, function: Any) -> None:
    @primitive(MASK, LANES, LANES, operators=[function])
    def emit(builder: Ir, a: Ir, b: Ir) -> Ir:
        return builder.fcmp_ordered(symbol, a, b)


def _elementwise(name: str, *operators: Any) -> Any:
    @primitive(LANES, LANES, operators=operators)
    def emit(builder: Ir, a: Ir) -> Ir:
        return call(builder, f"llvm.{name}.v16f32", FLOATS, a)

    return emit


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)
_comparison("<", operator.lt)
_comparison("<=", operator.le)
_comparison(">", operator.gt)
_comparison(">=", operator.ge)
_elementwise("fabs", abs)
sqrt, floor, ceil = _elementwise("sqrt"), _elementwise("floor"), _elementwise("ceil")


@primitive(LANES, LANES, operators=[operator.neg])
def _negate(builder: Ir, a: Ir) -> Ir:
    return builder.fneg(a)


@primitive(MASK, MASK, MASK, operators=[operator.and_, operator.iand])
def _both(builder: Ir, a: Ir, b: Ir) -> Ir:
    return builder.and_(a, b)


@primitive(LANES, LANES)
def spread(builder: Ir, number: Ir) -> Ir:
    return number


@primitive(LANES)
def lane_numbers(builder: Ir) -> Ir:
    return FLOATS([float(lane) for lane in range(WIDTH)])


@primitive(LANES, MASK, LANES, LANES)
def where(builder: Ir, mask: Ir, a: Ir, b: Ir) -> Ir:
    return builder.select(mask, a, b)


@primitive(LANES, LANES, LANES)
def minimum(builder: Ir, a: Ir, b: Ir) -> Ir:
    """`b` if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@primitive(LANES, LANES, LANES)
def maximum(builder: Ir, a: Ir, b: Ir) -> Ir:
    """`b` if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@primitive(INDEX, MASK)
def to_bits(builder: Ir, mask: Ir) -> Ir:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), INT64)


@primitive(MASK, INDEX)
def from_bits(builder: Ir, bits: Ir) -> Ir:
    mask = ir.VectorType(ir.IntType(1), WIDTH)
    return builder.bitcast(builder.trunc(bits, ir.IntType(WIDTH)), mask)


@primitive(INDEX, INDEX)
def lowest_bit(builder: Ir, bits: Ir) -> Ir:
    """The position of the lowest bit that is set; there must be one."""
    return builder.cttz(bits, ir.IntType(1)(1))


@primitive(LANES, LANES, LANES)
def _add_to_exponent(builder: Ir, a: Ir, rounded: Ir) -> Ir:
    change = builder.shl(builder.bitcast(rounded, INTS), INTS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(a, INTS), change), FLOATS)


@primitive(LANES, LANES)
def _exponent(builder: Ir, a: Ir) -> Ir:
    biased = builder.lshr(builder.bitcast(a, INTS), INTS([23] * WIDTH))
    return builder.sitofp(builder.sub(biased, INTS([127] * WIDTH)), FLOATS)


@inline
def clamp(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(x, low), high)


@inline
def exp2(x: Lanes) -> Lanes:
    """Within 3e-7 of 2^x, relatively, for |x| < 125. Anything at all outside that range."""
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    ff = f * f
    tail = (0.24022242 + f * 0.055507337) + ff * (0.009671513 + f * 0.0013264727)
    return _add_to_exponent((1.0 + f * 0.69314698) + ff * tail, rounded)


@inline
def exp(x: Lanes) -> Lanes:
    """Held between 2^-60 and 2^60, so that its square is a normal float32. NaN stays NaN."""
    return exp2(clamp(x * LOG2_E, -60.0, 60.0)) + (x - x)


@inline
def log2(x: Lanes) -> Lanes:
    """For positive, normal x, by the series of 2 atanh((m - 1) / (m + 1)) = ln m."""
    whole = _exponent(x * 2**0.5)
    m = _add_to_exponent(x, _ROUNDER - whole)
    t = (m - 1.0) / (m + 1.0)
    tt = t * t
    return whole + 2 * LOG2_E * t * (1.0 + tt * (1 / 3 + tt * (1 / 5 + tt * (1 / 7))))
