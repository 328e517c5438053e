import pytest

from tests import tiny
from tests.feedforward.two_view import picture, write_clips


@pytest.fixture(scope="session")
def ring(tmp_path_factory):
    """16 views round a circle of radius 4, whose 320x256 photos need only cropping."""
    folder = tiny.write_scene(tmp_path_factory.mktemp("captures") / "ring", size=(20, 16))
    for i, path in enumerate(sorted((folder / "images").iterdir())):
        picture(i, (320, 256)).save(path, compress_level=1)
    return folder


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("re10k"))
