"""Moving vectors to and from memory. Positions count elements, as if an array were flat."""

from collections.abc import Sequence
from itertools import zip_longest

from llvmlite import ir
from numba import types
from numba.core import cgutils

from viewgap.splats.cpu.simd.primitives import (
    AS_GIVEN,
    FLOATS,
    INDEX,
    INT32,
    INT64,
    LANES,
    NOTHING,
    WIDTH,
    Ir,
    Span,
    broadcast,
    call,
    primitive,
    shuffle,
)

STACK_ELEMENTS = 2304


def _on_stack(builder: Ir, element: Ir) -> Ir:
    space = cgutils.alloca_once(builder, element, size=STACK_ELEMENTS)
    space.align = 64
    return space


@primitive(types.CPointer(types.float32))
def stack_floats(builder: Ir) -> Ir:
    """Room for `STACK_ELEMENTS`, not cleared, until the calling function returns."""
    return _on_stack(builder, ir.FloatType())


@primitive(types.CPointer(types.int32))
def stack_ints(builder: Ir) -> Ir:
    return _on_stack(builder, INT32)


def _vector_at(builder: Ir, memory: Span, at: Ir) -> Ir:
    vector = ir.VectorType(memory.data.type.pointee, WIDTH)
    return builder.bitcast(builder.gep(memory.data, [at]), vector.as_pointer())


def _read(builder: Ir, pointer: Ir) -> Ir:
    values = builder.load(pointer, align=1)
    return values if values.type == FLOATS else builder.uitofp(values, FLOATS)


@primitive(LANES, AS_GIVEN, INDEX)
def load(builder: Ir, memory: Span, at: Ir) -> Ir:
    """From float32 or unsigned integers."""
    return _read(builder, _vector_at(builder, memory, at))


@primitive(LANES, AS_GIVEN, INDEX)
def load_one(builder: Ir, memory: Span, at: Ir) -> Ir:
    """One float32 in every lane."""
    return broadcast(builder, builder.load(builder.gep(memory.data, [at])))


@primitive(NOTHING, AS_GIVEN, INDEX, LANES)
def store(builder: Ir, memory: Span, at: Ir, values: Ir) -> None:
    """To float32 or unsigned integers."""
    pointer = _vector_at(builder, memory, at)
    kind = pointer.type.pointee
    builder.store(values if kind == FLOATS else builder.fptoui(values, kind), pointer, align=1)


def _copy_rest(builder: Ir, array: Span, at: Ir, target: Ir, source: Ir) -> None:
    left = builder.sub(array.size, at)
    count = builder.select(builder.icmp_signed(">", left, INT64(0)), left, INT64(0))
    pointers = (builder.bitcast(pointer, array.data.type) for pointer in (target, source))
    element = array.data.type.pointee
    cgutils.raw_memcpy(builder, *pointers, count, getattr(element, "width", 32) // 8)


def _overhangs(builder: Ir, array: Span, at: Ir) -> Ir:
    return builder.icmp_signed(">", at, builder.sub(array.size, INT64(WIDTH)))


@primitive(LANES, AS_GIVEN, INDEX)
def load_within(builder: Ir, array: Span, at: Ir) -> Ir:
    """As `load`, with zeros past the end of the array."""
    pointer = _vector_at(builder, array, at)
    spare = cgutils.alloca_once(builder, pointer.type.pointee)
    source = cgutils.alloca_once_value(builder, pointer)
    with builder.if_then(_overhangs(builder, array, at), likely=False):
        builder.store(pointer.type.pointee(None), spare)
        _copy_rest(builder, array, at, spare, pointer)
        builder.store(spare, source)
    return _read(builder, builder.load(source))


@primitive(NOTHING, AS_GIVEN, INDEX, LANES)
def store_within(builder: Ir, array: Span, at: Ir, values: Ir) -> None:
    """As `store` to float32, dropping what lies past the end of the array."""
    pointer = _vector_at(builder, array, at)
    with builder.if_else(_overhangs(builder, array, at), likely=False) as (partly, wholly):
        with partly:
            _copy_rest(builder, array, at, pointer, cgutils.alloca_once_value(builder, values))
        with wholly:
            builder.store(values, pointer, align=1)


@primitive(NOTHING, AS_GIVEN, INDEX)
def prefetch(builder: Ir, memory: Span, at: Ir) -> None:
    """Start to bring an element into the cache. It need not exist."""
    address = builder.bitcast(builder.gep(memory.data, [at]), cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(3), INT32(1))


def _exchange(builder: Ir, a: Ir, b: Ir, run: int) -> tuple[Ir, Ir]:
    """Swap the odd runs of lanes in `a` with the even ones in `b`."""
    picks = [WIDTH + lane - run if lane & run else lane for lane in range(WIDTH)]
    return shuffle(builder, a, b, picks), shuffle(builder, a, b, [pick + run for pick in picks])


@primitive(NOTHING, AS_GIVEN, INDEX)
def transpose(builder: Ir, memory: Span, at: Ir) -> None:
    """Of 16 x 16 floats, in place."""
    places = [builder.add(at, INT64(WIDTH * row)) for row in range(WIDTH)]
    pointers = [_vector_at(builder, memory, place) for place in places]
    rows = [_read(builder, pointer) for pointer in pointers]
    for run in (8, 4, 2, 1):
        for row in (row for row in range(WIDTH) if not row & run):
            rows[row], rows[row + run] = _exchange(builder, rows[row], rows[row + run], run)
    for row, pointer in zip(rows, pointers, strict=True):
        builder.store(row, pointer, align=1)


@primitive(LANES, AS_GIVEN)
def totals(builder: Ir, vectors: Sequence[Ir]) -> Ir:
    """Lane i is the sum over the lanes of the i-th vector in a tuple, or 0 past the last."""
    for run in (8, 4, 2, 1):
        pairs = zip_longest(vectors[::2], vectors[1::2], fillvalue=FLOATS(None))
        vectors = [builder.fadd(*_exchange(builder, a, b, run)) for a, b in pairs]
    bits_reversed = [int(f"{lane:04b}"[::-1], 2) for lane in range(WIDTH)]
    return shuffle(builder, vectors[0], vectors[0], bits_reversed)


def _pick(builder: Ir, vectors: Sequence[Ir], picks: Sequence[int]) -> Ir:
    a, b, c, d = [*vectors, FLOATS(None)][:4]
    halves = (shuffle(builder, *pair, range(2 * WIDTH)) for pair in ((a, b), (c, d)))
    return shuffle(builder, *halves, picks)  # type: ignore[call-arg]


def _columns(builder: Ir, *vectors: Ir) -> list[Ir]:
    count = len(vectors)
    return [_pick(builder, vectors, range(i, count * WIDTH, count)) for i in range(count)]


columns_of_3 = primitive(types.UniTuple(LANES, 3), *[LANES] * 3)(lambda *given: _columns(*given))
columns_of_4 = primitive(types.UniTuple(LANES, 4), *[LANES] * 4)(lambda *given: _columns(*given))
"""The columns of 16 rows of 3 or 4 floats, from the vectors that hold those rows end to end."""


@primitive(NOTHING, AS_GIVEN, INDEX, AS_GIVEN)
def store_rows(builder: Ir, memory: Span, at: Ir, columns: Sequence[Ir]) -> None:
    """16 rows end to end, from a tuple of their 3 or 4 columns."""
    count = len(columns)
    picks = [WIDTH * (i % count) + i // count for i in range(count * WIDTH)]
    for start in range(0, len(picks), WIDTH):
        pointer = _vector_at(builder, memory, builder.add(at, INT64(start)))
        builder.store(_pick(builder, columns, picks[start : start + WIDTH]), pointer, align=1)
