"""Downloading the benchmark's scenes."""

import logging
from pathlib import Path
from typing import Literal

from viewgap.api.public import public
from viewgap.datasets.download import download, photo_folder, scenes_named, unpack
from viewgap.datasets.standard import BenchmarkMatch, match_benchmark
from viewgap.protocol.split import make_split
from viewgap.results.ownership import locked
from viewgap.scene.load import load_scene
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Document, Record
from viewgap.spec.progress import Progress, silent
from viewgap.spec.shell import command_line

log = logging.getLogger(__name__)

ARCHIVE_FOLDER = "archives"


class FetchedScene(Record):
    name: str
    folder: str
    images: str
    """The photo folder with the standard resolution."""
    views: int
    split: BenchmarkMatch | None
    command: str
    """What runs the scene at that resolution."""


class Fetched(Document):
    format: Literal["viewgap.fetch"] = "viewgap.fetch"
    scenes: tuple[FetchedScene, ...]


@public
def fetch(*names: str, output: str | Path, progress: Progress = silent) -> Fetched:
    """Set up scenes, or whole data sets ("mipnerf360", "tandt"), as folders in `output`.

    A scene that is there is checked and kept. Archives stay in `output`/archives.
    """
    wanted = {scene: archive for name in names for scene, archive in scenes_named(name).items()}
    output, scenes = Path(output), []
    archives = output / ARCHIVE_FOLDER
    with locked(archives):
        for scene, archive in wanted.items():
            if not (output / scene).exists():
                unpack(download(archive, archives, progress), archive, output / scene, progress)
            scenes.append(_checked(output / scene))
    if size := sum(file.stat().st_size for file in archives.glob("*.zip")):
        log.info("%s (%.1f GB) only serves to fetch more scenes.", archives, size / 1e9)
    return Fetched(scenes=tuple(scenes))


def _checked(folder: Path) -> FetchedScene:
    images = photo_folder(folder.name)
    scene = load_scene(folder, images) if (folder / images).is_dir() else None
    if scene is None or not all(view.photo for view in scene.views):
        raise ViewgapError(
            f"{folder} lacks some or all of the photos in {images}. Move it away and fetch again, "
            "or choose another output folder."
        )
    run = ["viewgap", "run", folder.absolute(), "--images", images, "-o", f"runs/{folder.name}"]
    return FetchedScene(
        name=folder.name,
        folder=str(folder.absolute()),
        images=images,
        views=len(scene.views),
        split=match_benchmark(make_split(scene)),
        command=command_line(run),
    )
