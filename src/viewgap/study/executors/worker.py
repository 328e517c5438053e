"""The local executor's process. Pickled tasks come on stdin, and events leave on stdout."""

import ctypes
import os
import pickle
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import FileIO, TextIOWrapper
from queue import SimpleQueue
from threading import Lock, Thread
from typing import BinaryIO, TextIO

from viewgap.spec.background import Background
from viewgap.spec.progress import Progress
from viewgap.study.executors.task import Event, Rest, Task, ending, finish, perform

PR_SET_PDEATHSIG = 1
REPORT_EVERY_S = 0.2
WARM_UP = -1
"""In place of a task's index, it marks a function that is just to be called."""
RESTS_AT_ONCE = 2
"""Saving and scoring a model can take longer than a short training."""


def main() -> None:
    if sys.platform == "linux":
        # Unlike the listening thread, this acts while compiled code holds the interpreter.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # The pipes move aside, so that nothing a task reads or prints can touch them.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Python's streams for a Windows console fail once a log takes the descriptor.
    sys.stdout, sys.stderr = _unbuffered(1), _unbuffered(2)
    orders: SimpleQueue[tuple[int, bytes]] = SimpleQueue()
    Thread(target=_listen, args=(inbox, orders), daemon=True).start()
    server = _Server(outbox)
    while True:
        index, pickled = orders.get()
        if index == WARM_UP:
            # If it matters, a task will fail in the same way, and say so.
            with suppress(Exception):
                pickle.loads(pickled)()
        else:
            server.serve(index, pickled)


def _unbuffered(descriptor: int) -> TextIO:
    file = FileIO(descriptor, "w", closefd=False)
    return TextIOWrapper(file, "utf-8", "backslashreplace", write_through=True)


def _listen(inbox: BinaryIO, orders: SimpleQueue[tuple[int, bytes]]) -> None:
    try:
        while True:
            orders.put(pickle.load(inbox))
    finally:
        os._exit(1)  # The parent has gone.


class _Server:
    def __init__(self, outbox: BinaryIO) -> None:
        self._outbox, self._writing, self._earlier = outbox, Lock(), Background(RESTS_AT_ONCE)

    def serve(self, index: int, pickled: bytes) -> None:
        task: Task = pickle.loads(pickled)
        rest: Rest | None = None

        def call(progress: Progress) -> None:
            nonlocal rest
            rest = task.ahead(progress) if task.ahead else None
            if rest is None:
                self._earlier.wait()
                task.call(progress)
            self._earlier.make_room()

        def report(fraction: float) -> None:
            self._send(Event(index, "running", fraction))

        error = perform(replace(task, call=call), report, REPORT_EVERY_S)
        if error is None and rest is not None:
            self._send(Event(index, "finishing", 1.0))
            self._earlier.start(partial(self._finish, index, task, rest))
        else:
            self._send(ending(index, error))

    def _finish(self, index: int, task: Task, rest: Rest) -> None:
        self._send(ending(index, finish(task, rest)))

    def _send(self, event: Event) -> None:
        with self._writing:
            self._outbox.write(pickle.dumps(event))
            self._outbox.flush()
