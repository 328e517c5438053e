"""Worker processes on this machine.

They are fresh interpreters: `multiprocessing` would run the caller's script again in each.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread

from viewgap.spec.errors import ViewgapError
from viewgap.study.executors import worker
from viewgap.study.executors.settings import ExecutorSettings
from viewgap.study.executors.task import NO_CARD, Event, Task, died, limits

START = f"import sys; sys.path[:] = sys.argv[1:]; from {worker.__name__} import main; main()"
VISIBLE = "CUDA_VISIBLE_DEVICES"
WAKE_S = 0.5
"""On Windows, Ctrl-C does not interrupt a wait."""

Process = subprocess.Popen[bytes]
_EARLY: ContextVar[tuple[Process, object] | None] = ContextVar("head start", default=None)
"""A worker, and what it inherited."""


@contextmanager
def head_start(warm_up: Callable[[], None]) -> Iterator[None]:
    """Start a worker now. `execute` takes it, if it wants one with all of the cores and cards."""
    process = _started(dict(os.environ))
    _EARLY.set((process, _inheritance()))
    try:
        _order(process, worker.WARM_UP, warm_up)
        yield
    finally:
        _EARLY.set(None)
        _end(process)


def execute(tasks: Sequence[Task], settings: ExecutorSettings, folder: Path) -> Iterator[Event]:
    waiting = deque(enumerate(tasks))
    events: SimpleQueue[Event | Exception] = SimpleQueue()
    envs = environments(settings, len(tasks))
    early, inherited = _EARLY.get() or (None, None)
    _EARLY.set(None)
    if early and (envs != [os.environ] or inherited != _inheritance()):
        _end(early)
        early = None
    seats = [_Seat(env, early, waiting, events) for env in envs]
    try:
        for seat in seats:
            seat.start()
        left = len(tasks)
        while left:
            try:
                event = events.get(timeout=WAKE_S)
            except Empty:
                continue
            if isinstance(event, Exception):
                raise event
            left -= event.state != "running"
            yield event
    finally:
        waiting.clear()
        for seat in seats:
            seat.close()


def environments(settings: ExecutorSettings, tasks: int) -> list[dict[str, str]]:
    """One for each worker: its card, and its share of the cores."""
    cards = [NO_CARD] if settings.gpus == 0 else _visible_cards()
    if settings.gpus and not cards:
        raise ViewgapError("The executor has gpus = 1, but no GPU is visible. Remove that line.")
    # Cards that this torch cannot see are not hidden: an outside trainer may have a torch that can.
    is_only_card = cards == ["0"] and VISIBLE not in os.environ
    seats = [{VISIBLE: card} for card in cards] if cards and not is_only_card else [{}]
    count = min(settings.workers or len(seats), tasks)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    threads = limits(max(1, cores // count)) if count > 1 else {}
    return [{**threads, **os.environ, **seats[i % len(seats)]} for i in range(count)]


def _visible_cards() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    names = os.environ[VISIBLE].split(",") if VISIBLE in os.environ else range(count)
    return [str(name).strip() for name in names[:count]]


def _inheritance() -> object:
    """Loading a user's method may change these."""
    return list(sys.path), os.environ.get(VISIBLE)


def _started(env: dict[str, str]) -> Process:
    """In a session or group of its own, so that Ctrl-C reaches the parent alone."""
    return subprocess.Popen(
        [sys.executable, "-u", "-c", START, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=env,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _order(process: Process, index: int, work: Task | Callable[[], None]) -> None:
    assert process.stdin is not None
    order = pickle.dumps((index, pickle.dumps(work)))
    with suppress(OSError):  # If it has died, reading will show it.
        process.stdin.write(order)
        process.stdin.flush()


def _end(process: Process) -> None:
    with suppress(OSError), process:
        process.kill()


class _Seat(Thread):
    """Feeds tasks to one worker, and replaces it if it dies. A worker ends with this thread."""

    def __init__(
        self,
        env: dict[str, str],
        process: Process | None,
        waiting: deque[tuple[int, Task]],
        events: SimpleQueue[Event | Exception],
    ) -> None:
        super().__init__(daemon=True)
        self._env, self._process, self._waiting, self._events = env, process, waiting, events
        self._taking, self._is_closed = Lock(), False
        self._open: dict[int, Task] = {}
        """What the worker has: one task, and perhaps the rests of those before."""
        self._again: deque[tuple[int, Task]] = deque()

    def run(self) -> None:
        try:
            while self._give() or self._open:
                self._attend()
        except Exception as error:
            self._events.put(error)
        finally:
            self._dismiss()

    def close(self) -> None:
        with self._taking:
            self._is_closed = True
            if process := self._process:
                process.kill()
        if self.is_alive():
            self.join()

    def _give(self) -> bool:
        """Hand the worker another task, if there is one."""
        with self._taking:
            if self._is_closed:
                return False
            try:
                index, task = (self._again or self._waiting).popleft()
            except IndexError:
                return False
            self._process = self._process or _started(self._env)
        self._open[index] = task
        _order(self._process, index, task)
        return True

    def _attend(self) -> None:
        """Pass on what the worker says, until it is ready for another task."""
        while self._open:
            event = self._heard()
            if event.state == "finishing":
                self._events.put(replace(event, state="running"))
                return
            if event.state == "failed":
                self._dismiss()  # After a CUDA error, every later call in that process fails too.
                if len(self._open) > 1:
                    # Any may be at fault, or just their sharing the memory.
                    self._again += [(i, replace(t, ahead=None)) for i, t in self._open.items()]
                    self._open.clear()
                    return
            if event.state != "running":
                del self._open[event.task]
            self._events.put(event)

    def _heard(self) -> Event:
        assert self._process is not None
        assert self._process.stdout is not None
        try:
            event: Event = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):  # Windows' broken pipe is EINVAL.
            code = self._process.wait()
            how = f"exit code {code}" if code >= 0 else signal.strsignal(-code)
            return died(*next(reversed(self._open.items())), f"Its process died ({how}).")
        return event

    def _dismiss(self) -> None:
        if process := self._process:
            _end(process)
            self._process = None
