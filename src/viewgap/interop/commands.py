"""The commands that lead from an export to its report, and the record that an export leaves."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from viewgap.interop.layouts import Layout
from viewgap.protocol.holdout import ARMS, ArmName
from viewgap.protocol.points import PointsPolicy
from viewgap.scene.load import read_scene
from viewgap.scene.model import Scene
from viewgap.scene.working_frame import WorkingFrame
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Document, Record, atomic_write
from viewgap.spec.settings import PhotoSettings
from viewgap.spec.shell import SHELL, Shell, command_line, comment, script_file

if TYPE_CHECKING:
    from viewgap.interop.plan import ExportPlan
    from viewgap.interop.trainers.base import ArmExport, Command

RECORD, SPLIT = "export.json", "split.json"
SCRIPTS: dict[Shell, str] = {"sh": "commands.sh", "cmd": "commands.bat"}


class ExportedArm(Record):
    data: str
    model: str
    """Where the printed commands have the trainer write."""
    points: int
    train: tuple[str, ...]
    """Commands, quoted for the export's shell."""
    eval: str


class ExportedPhotos(PhotoSettings):
    folder: str
    """The photo folder's name within the scene, such as "images_4"."""


class Export(Document):
    format: Literal["viewgap.export"] = "viewgap.export"
    trainer: str
    layout: Layout
    points: PointsPolicy
    photos: ExportedPhotos
    scene: str
    split: str
    run_from: str
    """Where the training commands are typed."""
    arms: dict[ArmName, ExportedArm]
    report: str
    """The last command."""
    shell: Shell = "sh"
    frame: WorkingFrame | None = None
    """Where the cameras and points were moved to, unless the scene is well placed as it is."""
    warnings: tuple[str, ...] = ()
    """What the trainer cannot follow. Results keep them."""

    def script(self) -> list[str]:
        """Every command, in order, with comments."""
        arms = self.arms.values()
        return [
            comment(f"Train both arms, from {self.run_from}:", self.shell),
            *(command for arm in arms for command in arm.train),
            comment("Score them and report the gap:", self.shell),
            *(arm.eval for arm in arms),
            self.report,
        ]


def save(plan: ExportPlan, exports: Sequence[ArmExport], output: Path, points: str) -> Export:
    """Write a script for each shell, and the record for this machine's."""
    shells: set[Shell] = {"sh", SHELL}
    made = {shell: describe(plan, exports, output, points, shell) for shell in shells}
    for shell, export in made.items():
        with atomic_write(output / SCRIPTS[shell]) as file:
            file.write(script_file(export.script(), shell))
    made[SHELL].save(output / RECORD)
    return made[SHELL]


def describe(
    plan: ExportPlan, exports: Sequence[ArmExport], output: Path, points: str, shell: Shell
) -> Export:
    scene, images = _scene_arguments(plan.scene)
    settings = plan.photos.settings
    flags: Command = [] if images is None else ["--images", images]
    flags += [] if settings.max_size is None else ["--max-size", settings.max_size]
    flags += ["--lens", "ignore"] if settings.lens == "ignore" else []
    flags += [] if settings.alpha == "transparency" else ["--alpha", settings.alpha]
    masks = plan.scene.masks
    flags += ["--masks", masks] if masks else ["--no-masks"] * (masks is False)
    flags += ["--trust-poses"] * plan.scene.trusted
    flags += ["--background", "white"] if plan.background == "white" else []
    arms, results = {}, [output / "results" / exported.arm for exported in exports]
    for exported, result in zip(exports, results, strict=True):
        commands = plan.trainer.commands(exported)
        arm = exported.arm
        score: Command = ["viewgap", "eval", scene, "--split", output / SPLIT, "--arm", arm]
        arms[arm] = ExportedArm(
            data=str(exported.data),
            model=str(exported.output),
            points=len(plan.points[arm].positions),
            train=tuple(command_line(command, shell) for command in commands.train),
            eval=command_line([*score, *commands.to_score, "-o", result, *flags], shell),
        )
    return Export(
        trainer=plan.trainer.name,
        layout=plan.layout,
        points=points,
        photos=ExportedPhotos(**settings.model_dump(), folder=plan.photos.folder),
        scene=str(scene),
        split=str(output / SPLIT),
        run_from=plan.trainer.run_from,
        arms=arms,
        report=command_line(["viewgap", "report", *results, "-o", output / "report"], shell),
        shell=shell,
        frame=plan.frame,
        warnings=plan.warnings,
    )


def export_around(run: Path) -> Path | None:
    """The folder of the export whose printed commands made this run."""
    models = (folder for folder in run.parents if folder.name == "models")
    return next((f.parent for f in models if (f.parent / SCRIPTS["sh"]).is_file()), None)


def arm_by_place(run: Path, export: Path) -> ArmName | None:
    """The arm that the export's commands train into this place."""
    return next((arm for arm in ARMS if run.is_relative_to(export / "models" / arm)), None)


def _scene_arguments(scene: Scene) -> tuple[Path, Path | None]:
    """The shortest SCENE and --images that load this scene again."""
    with suppress(ViewgapError):
        if (again := read_scene(scene.root, masks=False)).source == scene.source:
            same = again.photo_folder == scene.photo_folder
            return scene.root, None if same else scene.photo_folder
    return scene.source, scene.photo_folder
