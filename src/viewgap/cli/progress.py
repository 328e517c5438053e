"""Progress with time left: bars on a terminal, and a plain line now and then in a log."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich import progress as bars
from rich.console import Console
from rich.table import Column

from viewgap.spec.progress import STARTING, Progress

WINDOW_S = 30
"""Training slows as a model grows, so only the recent pace counts."""
LEAST_SAMPLES = 20
"""Jobs end minutes apart and in bursts, so their pace takes more than the window."""
LINE_EVERY_S = 15


@contextmanager
def progress_on(console: Console) -> Iterator[Progress]:
    if not console.is_interactive:
        yield Lines(console)
        return
    # On a narrow terminal it is the end of the note that gives way.
    rest = Column(ratio=1, no_wrap=True)
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TextColumn("{task.fields[status]}", markup=False, table_column=rest),
        console=console,
        expand=True,
        refresh_per_second=4,
    )
    try:
        yield Bars(display)
    finally:
        if display.tasks:
            display.stop()


class Pace:
    """How a task is going, from the work seen here: steps before a resume took no time."""

    def __init__(self) -> None:
        self._start = monotonic()
        self._samples: deque[tuple[float, int]] = deque()

    def status(self, done: int, total: int, note: str) -> str:
        now = monotonic()
        samples = self._samples
        if not samples or samples[-1][1] != done:
            samples.append((now, done))
        while len(samples) > LEAST_SAMPLES and samples[1][0] < now - WINDOW_S:
            samples.popleft()
        then, done_then = samples[0]
        if note == STARTING:
            samples.clear()
        time = ""
        if done >= total:
            time = f"took {_clock(now - self._start)}"
        elif done > done_then:
            time = f"{_clock((total - done) * (now - then) / (done - done_then))} left"
        return "  ".join(filter(None, (f"{done:,}/{total:,}", time, note)))


class Bars:
    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._tasks: dict[str, tuple[bars.TaskID, Pace]] = {}

    def __call__(self, task: str, done: int, total: int, note: str = "") -> None:
        if task not in self._tasks:
            self._display.start()
            self._tasks[task] = self._display.add_task(task, status=""), Pace()
        bar, pace = self._tasks[task]
        status = pace.status(done, total, note)
        self._display.update(bar, completed=done, total=total, status=status)


class Lines:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._paces: dict[str, Pace] = {}
        self._printed = monotonic()

    def __call__(self, task: str, done: int, total: int, note: str = "") -> None:
        due = task not in self._paces or done >= total or monotonic() > self._printed + LINE_EVERY_S
        status = self._paces.setdefault(task, Pace()).status(done, total, note)
        if due:
            self._console.out(f"{task}  {status}", highlight=False)
            self._printed = monotonic()


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
