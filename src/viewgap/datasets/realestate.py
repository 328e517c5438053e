"""RealEstate10K as pixelSplat, MVSplat and DepthSplat lay it out: its chunk files and its index."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field, TypeAdapter, model_validator

from viewgap.scene.reading import read_json, reading
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record

Frame = Annotated[int, Field(strict=True, ge=0)]
"""A position in a clip's list of frames."""


class Entry(Record):
    """One clip's frames in an evaluation index."""

    # Later papers' indexes add keys of their own, such as "overlap".
    model_config = ConfigDict(extra="ignore")

    context: tuple[Frame, Frame]
    target: tuple[Frame, ...]

    @model_validator(mode="after")
    def _two_views(self) -> Self:
        if self.context[0] == self.context[1]:
            raise ValueError("the two context frames must differ")
        return self


def read_index(path: Path) -> dict[str, Entry | None]:
    """Each clip's frames, or None for a clip that is not evaluated."""
    with reading(path):
        return TypeAdapter(dict[str, Entry | None]).validate_python(read_json(path))


def chunk_files(path: Path) -> list[Path]:
    """`path` is the data set's folder, its `test` folder or one chunk."""
    with reading(path):
        path.stat()
    if path.suffix == ".torch" and path.is_file():
        return [path]
    for folder in (path / "test", path):
        if found := sorted(folder.glob("[!.]*.torch")):
            return found
    raise ViewgapError(
        f"{path} holds no .torch chunks, which --index needs. Give the folder that has "
        "test/000000.torch, or leave --index out for a capture."
    )
