import pytest

from tests.evaluation.outputs import capture
from tests.lpips_fixtures import alex_weights, offline, weights

__all__ = ["alex_weights", "offline", "weights"]


@pytest.fixture(scope="session")
def ring(tmp_path_factory):
    return capture(tmp_path_factory.mktemp("ring"))
