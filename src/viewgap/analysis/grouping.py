"""Grouping by a key, which every analysis does."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


def groups(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Those with equal keys together, in order of first appearance."""
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())
