from pathlib import Path

import pytest

import viewgap
from tests.report.stored import ODD, save_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The report of a small study, one of whose methods has every awkward character in its name."""
    root = tmp_path_factory.mktemp("study")
    save_study(root / "results", ODD)
    report = viewgap.make_report(root / "results", output=root / "report")
    return report, Path(report.report).parent
