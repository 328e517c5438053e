import time
from pathlib import Path

from viewgap.study.executors import Task


def tasks_of(folder, *calls):
    return [Task(f"task {i}", call, folder / "logs" / f"{i}.log") for i, call in enumerate(calls)]


def endings(events):
    """In the tasks' order. Checks that nothing is heard of a task after its end."""
    ended = {}
    for event in events:
        assert event.task not in ended
        if event.state != "running":
            ended[event.task] = event
    return [ended[index] for index in range(len(ended))]


def await_file(path):
    eventually(lambda: path.exists() and path.read_text())
    return path.read_text()


def await_death(pid):
    def dead():
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True

    eventually(dead)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
