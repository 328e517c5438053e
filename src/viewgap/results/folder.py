"""Where results are stored: the only code that knows the layout of the folders."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from viewgap.protocol.holdout import Arm, Split
from viewgap.results.ownership import locked, require_unused
from viewgap.results.records import Result, SavedModel
from viewgap.results.run import RunRecord
from viewgap.scene.model import Pixels
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write

PREVIEW_SIZE = 800


@dataclass(frozen=True)
class ResultFolder:
    """One arm: its scores, a render and a photo preview for each held-out view, and its model."""

    path: Path

    @property
    def result(self) -> Path:
        """Written last, so that it marks the arm as finished."""
        return self.path / "result.json"

    @property
    def trained(self) -> Path:
        """Written after the model, so that it marks the model as ready to be scored."""
        return self.path / "training.json"

    @property
    def work(self) -> Path:
        """Checkpoints, until the model is saved."""
        return self.path / "checkpoints"

    @property
    def renders(self) -> Path:
        return self.path / "renders"

    def render(self, name: str) -> Path:
        return self.renders / f"{_confined(name)}.png"

    def photo(self, name: str) -> Path:
        """A JPEG preview of the scored photo, so that a report needs no scene."""
        return self.path / "photos" / f"{_confined(name)}.jpg"

    def load(self) -> Result:
        return Result.load(self.result)

    def finished(self) -> Result | None:
        """The result, if it is there together with all its pictures. Reported ones have none."""
        if not self.result.exists():
            return None
        result = self.load()
        return result if all(path.exists() for path in self._pictures(result)) else None

    def saved_model(self) -> SavedModel | None:
        return SavedModel.load(self.trained) if self.trained.exists() else None

    def save_view(self, name: str, render: Pixels, photo: Pixels) -> None:
        with atomic_write(self.render(name)) as file:
            Image.fromarray(render).save(file, "PNG", compress_level=1)
        preview = Image.fromarray(photo)
        preview.thumbnail((PREVIEW_SIZE, PREVIEW_SIZE))
        with atomic_write(self.photo(name)) as file:
            preview.save(file, "JPEG", quality=92, subsampling=0)

    def save_copy(self, result: Result, source: "ResultFolder") -> None:
        """Store scores whose pictures are in another folder."""
        for old, new in zip(source._pictures(result), self._pictures(result), strict=True):
            with atomic_write(new) as file:
                file.write(old.read_bytes())
        result.save(self.result)

    def drop_checkpoints(self) -> None:
        if self.work.exists():
            shutil.rmtree(self.work)

    def drop_result(self) -> None:
        """Remove the scores and their pictures, and nothing else."""
        if self.result.exists():
            pictures = self._pictures(self.load())
            for path in (self.result, *pictures):
                path.unlink(missing_ok=True)

    @contextmanager
    def claim(self, split: Split, arm: Arm) -> Iterator[None]:
        """Hold the folder for scoring on its own. Earlier scores of the same arm give way."""
        # Without this mark, what an interrupted scoring leaves would look like a user's files.
        unfinished = self.path / ".viewgap-unfinished"
        if self.trained.exists() or self.work.exists():
            raise ViewgapError(f"{self.path} holds a training run. Choose another output folder.")
        if self.result.exists():
            old = self.load()
            if (old.arm, old.split.arms[old.arm]) != (arm, split.arms[arm]):
                raise ViewgapError(
                    f"{self.path} holds scores of other views (the {old.arm} arm of "
                    f"{old.split.scene.name}). Choose another output folder."
                )
        elif not unfinished.exists():
            require_unused(self.path)
        with locked(self.path):
            unfinished.touch()
            self.drop_result()
            yield
            unfinished.unlink()

    def _pictures(self, result: Result) -> list[Path]:
        if result.origin == "reported":
            return []
        return [find(view.name) for view in result.views for find in (self.render, self.photo)]


@dataclass(frozen=True)
class RunFolder:
    """Both arms of one run, with its split and its report."""

    path: Path

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def split(self) -> Path:
        return self.path / "split.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def demo_scene(self) -> Path:
        return self.path / "demo-scene"

    def arm(self, arm: Arm) -> ResultFolder:
        return ResultFolder(self.path / arm)

    def check(self) -> None:
        """Raise unless the folder is new, empty or a run's."""
        if self.record.exists():
            RunRecord.load(self.record)
        else:
            require_unused(self.path, besides=self.demo_scene)

    @contextmanager
    def claim(self) -> Iterator[None]:
        self.check()
        with locked(self.path):
            yield


def _confined(name: str) -> str:
    """A view's name as a relative path that stays inside a folder and that no other name gives.

    The name keeps its extension, so that a.jpg and a.png stay apart.
    """
    escaped = re.sub(r"[%:\\\x00-\x1f]", lambda match: f"%{ord(match[0]):02X}", name)
    return "/".join(f"%{part}" if part in ("", ".", "..") else part for part in escaped.split("/"))
