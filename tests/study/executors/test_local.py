import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from pydantic import ValidationError

from tests.study.executors import calls
from tests.study.executors.watching import await_death, await_file, endings, tasks_of
from viewgap.spec.errors import ViewgapError
from viewgap.study.executors import Event, ExecutorSettings, Task, execute
from viewgap.study.executors.local import environments, head_start

UNGUARDED = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from functools import partial
from pathlib import Path
from tests.study.executors.calls import hang
from viewgap.study.executors import ExecutorSettings, Task, execute

print("started", flush=True)
task = Task("hang", partial(hang, Path("pid")), Path("log"))
list(execute([task], ExecutorSettings(gpus=0), Path("executor")))
"""


def test_a_worker_is_kept_until_a_task_fails(local, tmp_path):
    tasks = tasks_of(tmp_path, calls.chatter, calls.chatter, calls.divide, calls.chatter)
    events = list(execute(tasks, local, tmp_path))
    assert events[:3] == [Event(0, "running"), Event(0, "running", 0.25), Event(0, "done", 1)]
    first, second, last = (re.findall(r"pid \d+", tasks[i].log.read_text()) for i in (0, 1, 3))
    assert first == second != last


@pytest.mark.parametrize("change", [None, "no card", "another card", "path"])
def test_a_worker_with_a_head_start_is_taken_if_it_suits(tmp_path, monkeypatch, change):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    tasks = tasks_of(tmp_path, calls.chatter)
    with head_start(partial(calls.note_pid, tmp_path / "pid")):
        early = await_file(tmp_path / "pid")
        if change == "another card":
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
        if change == "path":
            monkeypatch.syspath_prepend(tmp_path)
        settings = ExecutorSettings(gpus=0) if change == "no card" else ExecutorSettings()
        (end,) = endings(execute(tasks, settings, tmp_path))
        await_death(early)
    assert end.state == "done"
    assert (f"pid {early}" in tasks[0].log.read_text()) == (change is None)


def test_a_head_start_that_fails_or_is_not_needed_does_no_harm(tmp_path):
    with head_start(partial(calls.divide, None)):
        (end,) = endings(execute(tasks_of(tmp_path, calls.chatter), ExecutorSettings(), tmp_path))
    assert end.state == "done"
    with head_start(partial(calls.note_pid, tmp_path / "pid")):
        early = await_file(tmp_path / "pid")
    await_death(early)


def test_workers_run_at_once(tmp_path):
    pids = [tmp_path / "first", tmp_path / "second"]
    tasks = tasks_of(tmp_path, *(partial(calls.hang, pid) for pid in pids))
    events = execute(tasks, ExecutorSettings(gpus=0, workers=2), tmp_path)
    next(events)
    assert await_file(pids[0]) != await_file(pids[1])
    events.close()


def ahead_of(folder, *pairs):
    """Tasks, each from what it tries ahead and what it calls otherwise."""
    tasks = tasks_of(folder, *(call for _, call in pairs))
    return [replace(task, ahead=ahead) for task, (ahead, _) in zip(tasks, pairs, strict=True)]


def test_a_rest_runs_beside_the_next_task_and_keeps_to_its_own_log(local, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    first = partial(calls.leave, partial(calls.meet, one, two))
    tasks = ahead_of(
        tmp_path,
        (partial(calls.leave, None), calls.chatter),
        (first, calls.refuse),
        (partial(calls.meet_ahead, two, one), calls.refuse),
    )
    assert [end.state for end in endings(execute(tasks, local, tmp_path))] == ["done"] * 3
    logs = [task.log.read_text().splitlines()[1:] for task in tasks]
    assert "logged" in logs[0]
    assert logs[1:] == [["one met"], ["two met", "the last rest"]]


def test_two_rests_run_at_once_and_keep_to_their_own_logs(local, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    rests = partial(calls.meet, one, two), partial(calls.meet, two, one)
    tasks = ahead_of(tmp_path, *((partial(calls.leave, rest), calls.refuse) for rest in rests))
    assert [end.state for end in endings(execute(tasks, local, tmp_path))] == ["done"] * 2
    assert [task.log.read_text().splitlines()[1:] for task in tasks] == [["one met"], ["two met"]]


@pytest.mark.parametrize("fault", [calls.crash, calls.divide, None])
def test_after_a_failure_beside_a_rest_each_task_is_tried_alone(local, tmp_path, fault):
    begun, never = tmp_path / "begun", tmp_path / "never"
    rest = partial(calls.refuse_once_begun, never if fault else begun)
    second = fault or partial(calls.meet, begun, never)
    pairs = (partial(calls.leave, rest), calls.chatter), (second, calls.refuse)
    tasks = ahead_of(tmp_path, *pairs, (None, calls.chatter))
    ends = endings(execute(tasks, local, tmp_path))
    assert [end.error for end in ends] == [None, "a photo is missing", None]


def test_the_last_rest_fails_its_own_task(local, tmp_path):
    tasks = ahead_of(tmp_path, (partial(calls.leave, partial(calls.divide, None)), calls.chatter))
    (end,) = endings(execute(tasks, local, tmp_path))
    assert end.error == "ZeroDivisionError: division by zero"
    assert "Traceback" in tasks[0].log.read_text()


def test_a_script_needs_no_guard_and_its_worker_dies_with_it(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    words = [sys.executable, "script.py"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE) as script:
        try:
            worker = await_file(tmp_path / "pid")
        finally:
            script.kill()
        await_death(worker)
        assert script.stdout.read() == b"started\n"


def test_a_log_on_a_full_disk_fails_its_task_alone(local, tmp_path):
    tasks = [Task("full", calls.chatter, Path("/dev/full")), *tasks_of(tmp_path, calls.chatter)]
    full, other = endings(execute(tasks, local, tmp_path))
    assert "No space left" in full.error
    assert other.state == "done"


@pytest.mark.parametrize(
    ("visible", "count", "settings", "expected"),
    [
        (None, 0, {}, [None]),
        ("4", 0, {"workers": 2}, ["4", "4"]),
        (None, 2, {}, ["0", "1"]),
        ("3, GPU-8a", 2, {}, ["3", "GPU-8a"]),
        ("2,-1,0", 1, {}, ["2"]),
        ("5,7", 2, {"workers": 3}, ["5", "7", "5"]),
        ("5,7", 2, {"workers": 1}, ["5"]),
        ("5,7", 2, {"gpus": 0, "workers": 9}, ["-1"] * 4),
    ],
)
def test_each_worker_gets_one_visible_card(monkeypatch, visible, count, settings, expected):
    monkeypatch.setattr("torch.cuda.device_count", lambda: count)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = environments(ExecutorSettings(**settings), tasks=4)
    assert [env.get("CUDA_VISIBLE_DEVICES") for env in found] == expected


@pytest.mark.parametrize(("name", "library"), [("slurm", "submitit"), ("ray", "ray")])
def test_a_missing_extra_is_named(monkeypatch, tmp_path, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ViewgapError, match=rf"needs {library}.*\[{name}\]"):
        next(execute(tasks_of(tmp_path, calls.chatter), ExecutorSettings(name=name), tmp_path))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"partition": "gpu"}, "partition is for the slurm executor, not local"),
        ({"name": "slurm", "address": "auto"}, "address is for the ray executor"),
        ({"name": "slurm", "sbatch": {"time": "1:00:00"}}, "cannot set time"),
        ({"name": "slurm", "sbatch": {"comment": "two\nlines"}}, "pattern"),
        ({"name": "slurm", "sbatch": {"exclusive": False}}, "exclusive"),
        ({"workers": 0}, "greater than 0"),
    ],
)
def test_settings_that_would_mislead_are_refused(table, message):
    with pytest.raises(ValidationError, match=message):
        ExecutorSettings(**table)
