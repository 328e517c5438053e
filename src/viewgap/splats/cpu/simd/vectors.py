"""Sixteen 3-vectors at once, with +, - and scaling by * from the right."""

import operator
from typing import Any, NamedTuple

from numba.extending import overload

from viewgap.splats.cpu.jit import OPTIONS, inline
from viewgap.splats.cpu.simd.lanes import where
from viewgap.splats.cpu.simd.memory import columns_of_3, load_within
from viewgap.splats.cpu.simd.primitives import WIDTH, Lanes, Mask, Memory


class Vector(NamedTuple):
    x: Lanes
    y: Lanes
    z: Lanes

    def __add__(self, other: Any) -> "Vector":
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Any) -> "Vector":
        return Vector(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, other: Any) -> "Vector":
        return Vector(self.x * other, self.y * other, self.z * other)


def _compile_method(function: Any, method: Any) -> None:
    def choose(self, other):  # type: ignore[no-untyped-def]
        return method if getattr(self, "instance_class", None) is Vector else None

    overload(function, jit_options={"forceinline": True, **OPTIONS}, strict=False)(choose)


_compile_method(operator.add, Vector.__add__)
_compile_method(operator.sub, Vector.__sub__)
_compile_method(operator.mul, Vector.__mul__)


@inline
def dot(a: Vector, b: Vector) -> Lanes:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@inline
def times(a: Vector, b: Vector) -> Vector:
    return Vector(a.x * b.x, a.y * b.y, a.z * b.z)


@inline
def only(mask: Mask, a: Vector) -> Vector:
    """Zero outside the mask, even where `a` is NaN."""
    return Vector(where(mask, a.x, 0.0), where(mask, a.y, 0.0), where(mask, a.z, 0.0))


@inline
def load_vectors(array: Memory, first: int) -> Vector:
    """16 rows of an (N, 3) array, with zeros past its end."""
    at = 3 * first
    x, y, z = columns_of_3(
        load_within(array, at), load_within(array, at + WIDTH), load_within(array, at + 2 * WIDTH)
    )
    return Vector(x, y, z)
