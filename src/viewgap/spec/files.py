"""Stored values: strict JSON with a format name and version, written atomically."""

import hashlib
import json
import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)

_SORTED = json.JSONEncoder(sort_keys=True)
REPLACE_WAITS_S = (0.01, 0.1, 0.5, 1, 2, 4) if os.name == "nt" else ()
"""Windows cannot replace a file while another program, such as a virus scanner, has it open."""


class Damaged(ViewgapError):
    """A stored file is not as viewgap writes it."""


class Record(BaseModel):
    """An immutable value that can be stored as strict JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_json(self) -> str:
        # The json module escapes the surrogates that stand for undecodable bytes in file names.
        return json.dumps(self.model_dump(), indent=1, allow_nan=False)

    def digest(self) -> str:
        """SHA-256 of the content."""
        return hashlib.sha256(self.to_json().encode()).hexdigest()


class Document(Record):
    """A record that is a whole file. A subclass gives `format` its default."""

    format: str
    version: Literal[1] = 1

    def save(self, path: str | Path) -> None:
        with atomic_write(Path(path)) as file:
            file.write(self.to_json().encode() + b"\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        name, version = (cls.model_fields[key].default for key in ("format", "version"))
        try:
            content = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise ViewgapError(f"{path}: {error.strerror}. Check the path.") from error
        except (ValueError, RecursionError) as error:
            raise Damaged(f"{path} is not valid JSON ({error}). Make it again.") from error
        if not isinstance(content, dict) or content.get("format") != name:
            raise Damaged(f"{path} is not a {name} file. Give one that viewgap wrote.")
        if content.get("version") != version:
            raise ViewgapError(
                f"{path} has format version {content.get('version')}, and this viewgap reads "
                f"version {version}. Upgrade viewgap."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise Damaged(f"{path}: {first_problem(error)}. Make the file again.") from error


D = TypeVar("D", bound=Document)


def load_or_redo(kind: type[D], path: Path) -> D | None:
    """None if the file is absent or damaged. One from a newer viewgap is still an error."""
    try:
        return kind.load(path) if path.exists() else None
    except Damaged:
        tell_damaged(path)
        return None


def tell_damaged(path: Path) -> None:
    log.warning("%s is damaged, so that work is done again.", path)


def first_problem(error: ValidationError) -> str:
    """A validation error as one phrase: where, then what."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause


def sha256_of(*values: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(_SORTED.encode(values).encode()).hexdigest()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing so that it is always whole: either the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(new: Path, old: Path) -> None:
    for wait_s in REPLACE_WAITS_S:
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(wait_s)
    new.replace(old)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_foreign(path: Path) -> bool:
    """Whether another program wrote the file. A damaged one may be ours, so it is not."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    return not (isinstance(content, dict) and str(content.get("format")).startswith("viewgap."))
