"""Which folders viewgap may write into, and one process at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError

LOCK = ".viewgap.lock"
PARTIAL = "." + "[0-9a-f]" * 32 + ".partial"
"""What `atomic_write` leaves when its process is killed."""
UNFINISHED = ".viewgap-unfinished"
LITTER = (LOCK, PARTIAL, ".DS_Store", "Thumbs.db")


class InUse(ViewgapError):
    """Another process holds the folder."""


def require_outside(path: Path, scene: Scene) -> None:
    for folder in (scene.root, scene.photo_folder):
        if folder is not None and path.resolve().is_relative_to(folder.resolve()):
            raise ViewgapError(
                f"{path} is inside the scene's folder {folder}, where viewgap never writes. "
                "Put the output somewhere else."
            )


def require_unused(folder: Path, besides: Path | None = None) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ViewgapError(f"{folder} is a file. Name a folder for the output.")
    for path in sorted(folder.iterdir()):
        if path != besides and not any(path.match(pattern) for pattern in LITTER):
            raise ViewgapError(
                f"{folder.absolute()} already holds other files, such as {path.name}. "
                "Choose a new or empty output folder."
            )


@contextmanager
def locked(
    folder: Path, wait: bool = False, own: Iterable[str] = ("**",), name: str = LOCK
) -> Iterator[None]:
    """Make the folder and keep other processes out. The lock ends with its process.

    `own` matches the folders within that the lock covers. They are cleared of half-written files.
    """
    from filelock import FileLock, Timeout  # Slow to import, and pose-only commands lock nothing.

    lock = FileLock(folder / name, timeout=-1 if wait else 0, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InUse(
            f"{folder} is in use by another viewgap process. "
            "Wait for it to finish, or choose another output folder."
        ) from error
    except OSError as error:
        raise ViewgapError(
            f"Cannot write into {folder}: {error.strerror}. Choose another output folder."
        ) from error
    try:
        for pattern in own:
            for partial in folder.glob(f"{pattern}/{PARTIAL}"):
                partial.unlink()
        yield
    finally:
        lock.release()


@contextmanager
def unfinished(folder: Path) -> Iterator[None]:
    """Without this mark, what interrupted work leaves would look like a user's files."""
    (folder / UNFINISHED).touch()
    yield
    (folder / UNFINISHED).unlink()


def was_interrupted(folder: Path) -> bool:
    return (folder / UNFINISHED).exists()
