"""Threads that run one kernel together, each claiming the next item of work as it comes free.

They are plain Python threads that sleep between kernels. Numba's own pool is never started, so
it cannot spin against torch's.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from viewgap.splats.cpu.simd.primitives import AS_GIVEN, INDEX, INT64, Ir, Span, primitive


class _Claims(types.SimpleIteratorType):  # type: ignore[misc]
    pass


@register_model(_Claims)
class _ClaimsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Claims) -> None:
        super().__init__(manager, kind, ir.LiteralStructType([INT64.as_pointer(), *[INT64] * 3]))


@primitive(_Claims("Claims", INDEX), AS_GIVEN, INDEX, INDEX, INDEX)
def claim(builder: Ir, queue: Span, start: Ir, stop: Ir, step: Ir) -> Ir:
    """As `range(start, stop, step)`, but each number goes to one thread only."""
    return cgutils.make_anonymous_struct(builder, [queue.data, start, stop, step])


def _next_claim(context: Any, builder: Ir, signature: Any, values: Any, result: Any) -> None:
    queue, start, stop, step = cgutils.unpack_tuple(builder, values[0], 4)
    number = builder.add(start, builder.atomic_rmw("add", queue, step, "monotonic"))
    result.set_valid(builder.icmp_signed("<", number, stop))
    result.yield_(number)


lower_builtin("iternext", _Claims)(iternext_impl(RefType.UNTRACKED)(_next_claim))


class Team:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads, "viewgap-cpu")

    def run(self, kernel: Callable[..., None], *arguments: Any) -> None:
        """Call `kernel(queue, *arguments)` on up to `threads` threads, this one too, and wait."""
        self._share(partial(kernel, np.zeros(1, np.int64), *arguments), self.threads)

    def _share(self, work: Callable[[], None], threads: int) -> None:
        # Each thread wakes two more, so a short kernel is over before many have been woken.
        halves = (threads // 2, (threads - 1) // 2)
        others = [self._pool.submit(self._share, work, half) for half in halves if half]
        try:
            work()
        finally:
            for other in [other for other in others if not other.cancel()]:
                other.result()
