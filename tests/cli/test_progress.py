from io import StringIO

import pytest
from rich.console import Console

from viewgap.cli import progress
from viewgap.spec.progress import STARTING


@pytest.fixture
def shown(monkeypatch):
    def show(reports, terminal):
        now = 0
        monkeypatch.setattr(progress, "monotonic", lambda: now)
        console = Console(file=StringIO(), force_interactive=terminal, width=100)
        with progress.progress_on(console) as report:
            for seconds, done in reports:
                now = seconds
                report("[b] training", done, 30_000)
        return console.file.getvalue().splitlines()

    return show


@pytest.mark.parametrize("terminal", [True, False])
def test_time_left_after_a_resume_counts_only_new_work(shown, terminal):
    last = shown([(0, 20_000), (20, 20_200)], terminal)[-1]
    assert last.startswith("[b] training")
    assert "20,200/30,000  16:20 left" in last


def test_time_left_follows_the_recent_pace(shown):
    reports = [(0, 0), *((seconds, 10_000 + seconds) for seconds in range(1, 101))]
    assert "5:31:40 left" in shown(reports, terminal=True)[-1]


def test_time_left_leaves_out_the_compiling(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", iter([0, 0, 40, 41]).__next__)
    pace = progress.Pace()
    shown = [pace.status(done, 601, note) for done, note in ((0, STARTING), (1, ""), (11, ""))]
    assert shown == [f"0/601  {STARTING}", "1/601", "11/601  0:59 left"]


def test_a_log_gets_few_lines(shown):
    lines = shown([(done / 500, done) for done in range(30_001)], terminal=False)
    assert len(lines) == 5
    assert lines[-1] == "[b] training  30,000/30,000  took 1:00"
