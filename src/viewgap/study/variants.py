"""What a method is trained with on a scene, from the study's, the method's and the scene's say."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pydantic import JsonValue

from viewgap.methods.command.template import placeholders_in, split_command
from viewgap.methods.registry import setting_names
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import MethodSettings, PhotoSettings
from viewgap.splats.backends import choose_backend
from viewgap.study.describe import sha256_of
from viewgap.study.design import Design, MethodEntry, SceneEntry, Schedule
from viewgap.study.options import TrainingOptions
from viewgap.study.tables import advice
from viewgap.study.trainers import Trainer, make_trainer


@dataclass(frozen=True)
class Variant:
    options: TrainingOptions
    sha256: str
    """Of the settings in force, so that spelling out a default makes no new job."""
    knows_targets: bool


class Variants:
    """A value that several methods share goes to those that have such a setting."""

    def __init__(self, design: Design, directory: Path | None) -> None:
        self._design, self._directory = design, directory and str(directory)
        self._setting_names, self._trainer = cache(setting_names), cache(_trainer)
        self._offered: dict[int, set[str]] = {}

    def of(
        self, scene: SceneEntry, called: str, method: MethodEntry, name: str, seed: int
    ) -> Variant:
        """`name` is the method's, with any regulariser that an experiment adds."""
        command = None if method.command is None else split_command(method.command)
        if command is not None and name != method.name:
            raise ViewgapError("a command takes no regularisers. Narrow the ablation's `methods`.")
        takes = self._setting_names(name) if command is None else placeholders_in(command)
        values = self._taken(self._design, takes) | _values(method) | self._taken(scene, takes)
        settings = {key: values.pop(key, None) for key in ("steps", "stop_at")}
        options = TrainingOptions(
            method=MethodSettings.model_validate(
                {"name": name, "scene": called, "seed": seed, "overrides": values, **settings}
            ),
            command=command,
            directory=self._directory,
            photos=PhotoSettings(**scene.model_dump(include=set(PhotoSettings.model_fields))),
            points=scene.points,
            backend=self._design.backend,
        )
        # Only a command's settings hold the seed, and checking a method's takes milliseconds.
        unseeded = None if command else {"method": {"seed"}}
        trainer = self._trainer(options.model_dump_json(exclude=unseeded))
        backend = self._backend if trainer.rasterises else None
        photos = options.photos.model_dump()
        return Variant(
            options.model_copy(update={"backend": backend or options.backend}),
            sha256_of(name, seed, trainer.settings, photos, scene.points, backend),
            trainer.knows_targets,
        )

    def require_used(self, schedule: Schedule) -> None:
        """Once all variants are made: a value that no method took would mislead its reader."""
        offered = self._offered.get(id(schedule))
        for key in _values(schedule):
            if offered is not None and key not in offered:
                raise ViewgapError(
                    f"no method has a setting {key!r}. {advice(key, sorted(offered))}"
                )

    def _taken(self, schedule: Schedule, takes: set[str]) -> dict[str, JsonValue]:
        self._offered.setdefault(id(schedule), set()).update(takes)
        return {key: value for key, value in _values(schedule).items() if key in takes}

    @cached_property
    def _backend(self) -> str:
        """The one that the workers will use. They are given its name, and never fall back."""
        name, executor = self._design.backend, self._design.executor
        if executor.name != "slurm" and executor.address is None and executor.gpus != 0:
            return choose_backend(name).name
        if name != "auto":
            if name != "cpu" and executor.gpus == 0:
                raise ViewgapError(
                    f"the {name} back end needs a GPU, and the executor has gpus = 0."
                )
            return name
        if executor.address is not None and executor.gpus is None:
            raise ViewgapError("the cluster may or may not have GPUs. Give the executor's `gpus`.")
        return "cpu" if executor.gpus == 0 else "cuda"


def _trainer(options: str) -> Trainer:
    return make_trainer(TrainingOptions.model_validate_json(options))


def _values(schedule: Schedule) -> dict[str, JsonValue]:
    given = {"steps": schedule.steps, "stop_at": schedule.stop_at}
    if twice := given.keys() & schedule.set:
        raise ViewgapError(f"{min(twice)} is a key of its own. Move it out of `set`.")
    return {key: value for key, value in given.items() if value is not None} | schedule.set
