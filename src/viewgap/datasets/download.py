"""The benchmark's archives: downloading them, and unpacking one scene at the paper's resolution."""

import logging
import shutil
import stat
import tempfile
import zipfile
import zlib
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from viewgap.datasets.published import published
from viewgap.scene.names import is_safe
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress

STALL_S = 30
MEGABYTE = 10**6


@dataclass(frozen=True)
class Archive:
    """No checksum is pinned, since none could be confirmed. Zip's own CRCs catch damage."""

    dataset: str
    url: str
    scenes: tuple[str, ...]
    prefix: str = ""
    """The folder inside the archive that holds the scenes."""


ARCHIVES = (
    Archive(
        "mipnerf360",
        "https://storage.googleapis.com/gresearch/refraw360/360_v2.zip",
        ("bicycle", "bonsai", "counter", "garden", "kitchen", "room", "stump"),
    ),
    Archive(
        "mipnerf360",
        "https://storage.googleapis.com/gresearch/refraw360/360_extra_scenes.zip",
        ("flowers", "treehill"),
    ),
    Archive(
        "tandt",
        "https://repo-sam.inria.fr/fungraph/3d-gaussian-splatting/datasets/input/tandt_db.zip",
        ("truck", "train"),
        "tandt/",
    ),
)


def scenes_named(name: str) -> dict[str, Archive]:
    """The scene of that name, or all scenes of that data set, each with its archive."""
    found = {
        scene: archive
        for archive in ARCHIVES
        for scene in archive.scenes
        if name.casefold() in (scene, archive.dataset)
    }
    if not found:
        known = dict.fromkeys(n for archive in ARCHIVES for n in (archive.dataset, *archive.scenes))
        cause = "is not public" if published().scene(name) else "is no benchmark scene or data set"
        raise ViewgapError(f"{name!r} {cause}. Choose from: {', '.join(known)}.")
    return found


def photo_folder(scene: str) -> str:
    listed = published().scene(scene)
    return listed.photos if listed and listed.photos else "images"


def download(archive: Archive, folder: Path, progress: Progress) -> Path:
    """The archive's file in `folder`, which is downloaded unless it is there."""
    import pooch  # type: ignore[import-untyped, unused-ignore]

    path = folder / archive.url.rpartition("/")[2]
    bar = _Bar(f"Downloading {path.name} (MB)", progress)
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=MEGABYTE, timeout=STALL_S)
    # pooch would tell the user to pin the hash in their code.
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(archive.url, None, path.name, folder, downloader=downloader)
    except OSError as error:
        raise ViewgapError(
            f"Could not download {archive.url}: {error}. "
            f"Try again, or download it yourself and save it as {path}."
        ) from error
    return path


def unpack(file: Path, archive: Archive, target: Path, progress: Progress) -> None:
    """Make the folder `target`, whole or not at all, from the scene of the same name."""
    inside = f"{archive.prefix}{target.name}/"
    try:
        with (
            zipfile.ZipFile(file) as zipped,
            tempfile.TemporaryDirectory(prefix=".unpacking-", dir=file.parent) as scratch,
        ):
            members = _members(zipped, inside, ("sparse", photo_folder(target.name)))
            # zipfile never writes more than a member's stated size, so this bounds a zip bomb too.
            if (size := sum(m.file_size for m in members)) > shutil.disk_usage(scratch).free:
                raise ViewgapError(
                    f"{target} needs {size // MEGABYTE:,} MB, which the disk does not have. "
                    "Free some space, or choose another output folder."
                )
            for done, member in enumerate(members, 1):
                zipped.extract(member, scratch)
                progress(f"Unpacking {target.name}", done, len(members))
            shutil.move(Path(scratch, inside), target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ViewgapError(
            f"{file} is not a sound copy of {archive.url}: {error}. Delete it and fetch again."
        ) from error


def _members(
    zipped: zipfile.ZipFile, inside: str, folders: tuple[str, ...]
) -> list[zipfile.ZipInfo]:
    members = []
    for folder in folders:
        prefix = f"{inside}{folder}/"
        files = [m for m in zipped.infolist() if m.filename.startswith(prefix) and not m.is_dir()]
        if not files:
            raise zipfile.BadZipFile(f"it has no {prefix}")
        members += files
    for member in members:
        if not is_safe(member.filename) or stat.S_ISLNK(member.external_attr >> 16):
            raise zipfile.BadZipFile(f"{member.filename!r} is a link or an unsafe path")
    return members


@dataclass
class _Bar:
    """What pooch asks of a progress bar."""

    task: str
    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        # A server need not say how much is to come.
        total = self.total or self.done + MEGABYTE
        self.progress(self.task, ceil(min(self.done, total) / MEGABYTE), ceil(total / MEGABYTE))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
