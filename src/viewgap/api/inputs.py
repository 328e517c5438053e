"""What callers pass, turned into checked values."""

import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from viewgap.scene import load
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record

Settings = TypeVar("Settings", bound=Record)


def load_scene(path: str | Path, *, images: str | Path | None = None) -> Scene:
    """Read the poses in a folder or pose file. `images` picks a photo folder, such as images_4."""
    return load.load_scene(path, images)


def as_scene(scene: Scene | str | Path) -> Scene:
    return scene if isinstance(scene, Scene) else load_scene(scene)


def lpips_file(named: str | Path | None) -> Path | None:
    named = named or os.environ.get("VIEWGAP_LPIPS_WEIGHTS")
    return Path(named) if named else None


def checked(kind: type[Settings], **options: object) -> Settings:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--" + str(problem["loc"][0]).replace("_", "-")
        raise ViewgapError(f"{flag} cannot be {problem['input']!r}. {problem['msg']}.") from error
