import pytest

from viewgap.splats.backends import choose_backend


@pytest.fixture(scope="session", params=["cpu"])
def backend(request):
    return choose_backend(request.param)
