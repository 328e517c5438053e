"""The recipe of nerfacc's example for unbounded scenes, as numbers. Steps count from 1."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from viewgap.spec.files import Record
from viewgap.spec.overrides import overridden

GROUP = 1024
"""A step's samples come in whole groups of this many."""
RATE_DROPS = (0.5, 0.75, 0.9)

SMALL = {
    "steps": 1_000,
    "samples": 2**13,
    "table_bits": 16,
    "finest": 2048,
    "grid_size": 32,
    "min_stride": 0.016,
    "cone_angle": 0.025,
}


class Recipe(Record):
    """Lengths are in the model's frame, where the median camera is 1 from the origin."""

    preset: Literal["full", "small"] = "full"
    steps: int = Field(default=20_000, ge=1)
    samples: int = Field(default=2**18, ge=GROUP, le=2**24, multiple_of=GROUP)
    random_background: bool = True

    rate: float = Field(default=0.01, gt=0)
    rate_drop: float = Field(default=0.33, gt=0, le=1)
    rate_warmup: int = Field(default=100, ge=0)

    table_bits: int = Field(default=19, ge=4, le=24)
    coarsest: int = Field(default=16, ge=1)
    finest: int = Field(default=4096, le=2**16)

    grids: int = Field(default=4, ge=1, le=8)
    grid_size: int = Field(default=128, ge=2, le=256)
    grid_every: int = Field(default=16, ge=1, le=256)
    grid_warmup: int = Field(default=256, ge=0)
    grid_decay: float = Field(default=0.95, ge=0, le=1)
    grid_density: float = Field(default=10.0, ge=0)

    near: float = Field(default=0.2, ge=0, le=1)
    min_stride: float = Field(default=1e-3, ge=1e-4, le=1)
    cone_angle: float = Field(default=0.004, ge=1e-3, le=1)
    min_alpha: float = Field(default=0.01, ge=0, lt=1)

    @model_validator(mode="after")
    def _levels_grow(self) -> Self:
        if self.finest < self.coarsest:
            raise ValueError("finest must be at least coarsest")
        return self

    @property
    def reach(self) -> float:
        """Half the side of the outermost grid, which the hash grid spans too."""
        return 2.0 ** (self.grids - 1)

    def scaled_to(self, steps: int) -> Self:
        """The same schedule over `steps`, of which a warm-up takes a tenth at most."""
        warmups = {k: min(getattr(self, k), steps // 10) for k in ("rate_warmup", "grid_warmup")}
        return self.model_copy(update={"steps": steps, **warmups})

    def rate_at(self, step: int) -> float:
        done = step - 1
        warmth = 0.01 + 0.99 * done / self.rate_warmup if done < self.rate_warmup else 1.0
        drops = sum(done >= share * self.steps for share in RATE_DROPS)
        return self.rate * warmth * self.rate_drop**drops


def choose_recipe(steps: int | None, overrides: Mapping[str, JsonValue]) -> Recipe:
    """The preset that `overrides` names, scaled to `steps`, with the other overrides on top."""
    named = overridden(Recipe(), {k: value for k, value in overrides.items() if k == "preset"})
    preset = named.model_copy(update=SMALL) if named.preset == "small" else named
    return overridden(preset.scaled_to(steps or preset.steps), overrides)
