import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real captures, models and expected values."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VIEWGAP_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no real test data in {folder}; set VIEWGAP_TEST_DATA")
    return folder


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA card")
