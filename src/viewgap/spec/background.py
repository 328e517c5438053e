"""Work that goes on while the next piece is prepared."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self


class Background:
    """So many pieces `at_once`, in threads. Leaving the `with` block waits for the last."""

    def __init__(self, at_once: int = 1) -> None:
        self._at_once, self._threads = at_once, ThreadPoolExecutor(at_once)
        self._begun: deque[Future[None]] = deque()

    def start(self, work: Callable[[], None]) -> None:
        self.make_room()
        self._begun.append(self._threads.submit(work))

    def make_room(self) -> None:
        self.wait(but_for=self._at_once - 1)

    def wait(self, but_for: int = 0) -> None:
        """Raises what the work raised."""
        while len(self._begun) > but_for:
            self._begun[0].result()
            self._begun.popleft()

    def raise_if_failed(self) -> None:
        for piece in self._begun:
            if piece.done():
                piece.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._threads.shutdown()
        if failure is None:
            self.wait()
