"""A task, what is heard of it, and how every executor's worker runs one."""

import faulthandler
import logging
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO

from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress

NO_CARD = "-1"
"""As CUDA_VISIBLE_DEVICES. Windows takes an empty value for none at all, and shows every card."""

Rest = Callable[[], None]
"""What is left of a task. It may log, but what it printed would reach the next task's log."""

_FINISHING: ContextVar[Path | None] = ContextVar("the log of this thread's rest", default=None)


@dataclass(frozen=True)
class Task:
    name: str
    call: Callable[[Progress], None]
    """A module-level function, or a partial of one. It is safe to call again after a kill."""
    log: Path
    """Gains all that the call prints or logs, and its traceback."""
    ahead: Callable[[Progress], Rest | None] | None = None
    """A local worker tries this in place of `call`, and runs the rest beside its next task.

    It returns None to have `call` called after all.
    """


@dataclass(frozen=True)
class Event:
    task: int
    """Its position among the tasks."""
    state: Literal["running", "finishing", "done", "failed"]
    """Only a local worker says `finishing`, and only to its own executor."""
    fraction: float = 0.0
    """`done / total` of the task's latest report."""
    error: str | None = None


def ending(index: int, error: str | None) -> Event:
    return Event(index, "done", 1.0) if error is None else Event(index, "failed", error=error)


def died(index: int, task: Task, error: str) -> Event:
    """The end of a task that could not say so itself."""
    with suppress(OSError):
        task.log.parent.mkdir(parents=True, exist_ok=True)
        with task.log.open("ab") as log:
            log.write(f"{error}\n".encode(errors="backslashreplace"))
    return ending(index, error)


def limits(cores: int, use_gpu: bool = True) -> dict[str, str]:
    """The environment that keeps a worker to its share of a machine."""
    threads = {"OMP_NUM_THREADS": str(cores), "NUMBA_NUM_THREADS": str(cores)}
    return threads if use_gpu else {**threads, "CUDA_VISIBLE_DEVICES": NO_CARD}


def perform(task: Task, report: Callable[[float], None], every_s: float) -> str | None:
    """Run a task in this process, which is a worker's. Returns why it failed, if it did."""
    due = 0.0

    def progress(task: str, done: int, total: int, note: str = "") -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + every_s
            report(min(done / total, 1.0) if total > 0 else 0.0)

    report(0.0)
    try:
        with _output_to(task.log):
            print(f"--- {task.name}, {time.strftime('%Y-%m-%d %H:%M:%S')}", file=sys.stderr)
            task.call(progress)
    except Exception as error:
        return _reason(error)
    return None


def finish(task: Task, rest: Rest) -> str | None:
    """The same for its rest, in a thread that does nothing else."""
    _FINISHING.set(task.log)
    try:
        with task.log.open("a", encoding="utf-8", errors="backslashreplace") as log, _logged(log):
            rest()
    except Exception as error:
        return _reason(error)
    return None


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, ViewgapError) else f"{type(error).__name__}: {error}"


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    """By descriptor, which also catches compiled code and child processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    faulthandler.enable(2)
    with path.open("ab") as log, ExitStack() as undo:
        _flush()
        for descriptor in (1, 2):
            saved = os.dup(descriptor)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, descriptor)
            os.dup2(log.fileno(), descriptor)
        undo.callback(_flush)
        with _logged(sys.stderr):
            yield


@contextmanager
def _logged(stream: TextIO) -> Iterator[None]:
    logger, handler = logging.getLogger("viewgap"), logging.StreamHandler(stream)
    own = _FINISHING.get()
    handler.addFilter(lambda _: _FINISHING.get() == own)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    except Exception:
        with suppress(OSError):
            traceback.print_exc(file=stream)
        raise
    finally:
        logger.removeHandler(handler)


def _flush() -> None:
    with suppress(OSError):  # A full disk must not hide why a task failed.
        sys.stdout.flush()
        sys.stderr.flush()
