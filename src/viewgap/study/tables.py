"""What all tables of a study file share: no key is ignored, and a slip gets a suggestion."""

from collections.abc import Collection
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from viewgap.spec.files import Record
from viewgap.spec.overrides import advice

T = TypeVar("T")
MOST_SEEDS = 1000


def refuse_unknown(content: object, known: Collection[str]) -> object:
    for key in content if isinstance(content, dict) else ():
        if key not in known:
            raise ValueError(f"there is no key {key!r}. {advice(key, known)}")
    return content


class TomlTable(Record):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> object:
        return refuse_unknown(content, cls.model_fields)


def _listed_seeds(given: object) -> object:
    if type(given) is not int:
        return given
    if not 1 <= given <= MOST_SEEDS:
        raise ValueError(f"give a number of seeds from 1 to {MOST_SEEDS}, or a list such as [0]")
    return range(given)


Count = Annotated[int, Field(strict=True, ge=1)]
Some = Annotated[tuple[T, ...], Field(min_length=1)]
Seeds = Annotated[
    Some[Annotated[int, Field(strict=True, ge=0, lt=2**63)]], BeforeValidator(_listed_seeds)
]
"""A list, or N for 0 to N - 1."""
