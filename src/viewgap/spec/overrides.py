"""Changing a method's settings by name, as `--set key=value` does."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import JsonValue, ValidationError

from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record, first_problem

Settings = TypeVar("Settings", bound=Record)


def overridden(settings: Settings, overrides: Mapping[str, JsonValue]) -> Settings:
    """`settings` with these values, which may be text. A nested setting's key is dotted."""
    values = settings.model_dump()
    known = list(flattened(values))
    for key, value in overrides.items():
        if key not in known:
            raise ViewgapError(f"--set: there is no setting {key!r}. {advice(key, known)}")
        *outer, last = key.split(".")
        group = values
        for name in outer:
            group = group[name]
        group[last] = value
    try:
        return type(settings).model_validate(values)
    except ValidationError as error:
        raise ViewgapError(f"--set {first_problem(error)}.") from error


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, JsonValue]:
    """Nested settings under their dotted keys."""
    flat: dict[str, JsonValue] = {}
    for name, value in values.items():
        key = prefix + name
        flat |= flattened(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
    return flat


def advice(key: str, known: Collection[str]) -> str:
    nested = [each for each in known if each.endswith(f".{key}")]
    if near := nested or get_close_matches(key.lower(), known, 1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."
