"""From a name such as "3dgs+dropout" to a recipe and its regularisers, with their settings."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import JsonValue, create_model

from viewgap.methods.gaussian.part import Part
from viewgap.methods.gaussian.recipes import RECIPES
from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.methods.gaussian.regularisers import REGULARISERS
from viewgap.spec.errors import ViewgapError
from viewgap.spec.overrides import flattened, overridden
from viewgap.spec.settings import MethodSettings


@dataclass(frozen=True)
class Parts:
    recipe: Recipe
    regularisers: tuple[Part, ...] = ()

    @property
    def all(self) -> tuple[Part, ...]:
        return (self.recipe, *self.regularisers)

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Under the keys that `--set` takes. The recipe's fields include the regularisers."""
        return flattened(self.recipe.model_dump())


def parts_of(settings: MethodSettings) -> Parts:
    first, *rest = settings.name.split("+")
    if unknown := [name for name in rest if name not in REGULARISERS]:
        raise ViewgapError(
            f"--method {settings.name}: there is no regulariser {unknown[0]!r}. "
            f"Choose from: {', '.join(REGULARISERS)}."
        )
    if len(set(rest)) < len(rest):
        raise ViewgapError(f"--method {settings.name} names a regulariser twice. Name each once.")
    plain = RECIPES[first]().for_scene(settings.scene)
    ratio = (settings.steps or plain.steps) / plain.steps
    # In the table's order, so that the order in the name changes nothing.
    added = {name: kind().scaled(ratio) for name, kind in REGULARISERS.items() if name in rest}
    whole = _with_regularisers(first, tuple(added))(**plain.scaled(ratio).model_dump(), **added)
    recipe = overridden(whole, settings.overrides)
    return Parts(recipe, tuple(getattr(recipe, name) for name in added))


@cache
def _with_regularisers(recipe: str, names: tuple[str, ...]) -> type[Recipe]:
    fields: dict[str, Any] = {name: (REGULARISERS[name], ...) for name in names}
    return create_model(recipe, __base__=RECIPES[recipe], **fields)
