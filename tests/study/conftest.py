import pytest

from tests.lpips_fixtures import offline, weights
from viewgap.study import pair

__all__ = ["offline", "weights"]


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the page would take most of a small run's time."""
    monkeypatch.setattr(pair, "write_report", lambda *_: None)
