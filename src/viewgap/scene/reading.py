"""Opening a user's files, so that every failure becomes a message that names the file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from viewgap.scene.limits import MAX_LIST_BYTES, check_limit
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import first_problem


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ViewgapError(
            f"{error.filename or path}: {error.strerror}. Check the path and its permissions."
        ) from error
    except ValidationError as error:
        raise ViewgapError(f"{path}: {first_problem(error)}. Correct the file.") from error


def read_bounded(path: Path, limit: int = MAX_LIST_BYTES) -> bytes:
    with reading(path):
        check_limit(path, path.stat().st_size, limit, "bytes")
        return path.read_bytes()


def read_json(path: Path) -> Any:
    data = read_bounded(path)
    try:
        # Three times as fast as the json module on a long list of poses.
        return from_json(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        raise ViewgapError(
            f"{path} is not valid JSON ({error}). It may be incomplete; copy or export it again."
        ) from error


def is_json_array(path: Path) -> bool:
    """Tell a JSON array from an object without parsing the file."""
    with path.open("rb") as file:
        before, bracket, _ = file.read(4096).partition(b"[")
    return bool(bracket) and b"{" not in before


def incomplete(path: Path, cause: str) -> ViewgapError:
    return ViewgapError(f"{path} is incomplete or damaged: {cause}. Copy or export it again.")
