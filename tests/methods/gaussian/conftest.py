import pytest

from tests.splats.conftest import start


@pytest.fixture(scope="session")
def cpu():
    return start("cpu")


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return start(request.param)
