"""Where results are stored: the only code that knows the layout of the folders."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from viewgap.protocol.holdout import Arm
from viewgap.results.records import Result
from viewgap.scene.model import Pixels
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

    def render(self, name: str) -> Path:
        return self.path / "renders" / f"{_confined(name)}.png"

    def photo(self, name: str) -> Path:
        """A JPEG preview of the scored photo, so that a report needs no scene."""
        return self.path / "photos" / f"{_confined(name)}.jpg"

    def load(self) -> Result:
        return Result.load(self.result)

    def save_view(self, name: str, render: Pixels, photo: Pixels) -> None:
        with atomic_write(self.render(name)) as file:
            Image.fromarray(render).save(file, "PNG", compress_level=1)
        preview = Image.fromarray(photo)
        preview.thumbnail((PREVIEW_SIZE, PREVIEW_SIZE))
        with atomic_write(self.photo(name)) as file:
            preview.save(file, "JPEG", quality=92)

    def drop_checkpoints(self) -> None:
        if self.work.exists():
            shutil.rmtree(self.work)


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

    def arm(self, arm: Arm) -> ResultFolder:
        return ResultFolder(self.path / arm)


def _confined(name: str) -> str:
    """A view's name as a relative path that stays inside a folder and that no other name gives.

    The name keeps its extension, so that a.jpg and a.png stay apart.
    """
    escaped = re.sub(r"[%:\\\x00-\x1f]", lambda match: f"%{ord(match[0]):02X}", name)
    return "/".join(f"%{part}" if part in ("", ".", "..") else part for part in escaped.split("/"))
