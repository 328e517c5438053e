"""An outside command. It is given training photos only, and what it leaves is read as by `eval`."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from time import monotonic

import torch

from viewgap.evaluation.arm import Subject, Target
from viewgap.evaluation.rendering_options import RenderingOptions
from viewgap.evaluation.renders.model import open_renders
from viewgap.evaluation.splat_file import open_splat_file
from viewgap.evaluation.trail import follow_trail
from viewgap.methods.command.folder import CommandFolder
from viewgap.methods.command.process import failure, run_logged
from viewgap.methods.command.template import Template
from viewgap.protocol.points import starting_points
from viewgap.protocol.rules import evenly_spread
from viewgap.protocol.split import holdout_of, split_of
from viewgap.results.folder import ResultFolder
from viewgap.results.records import SavedModel
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.spec.rendering import BLACK
from viewgap.study.options import TrainingOptions
from viewgap.study.trainers.base import Trainer


class CommandTrainer(Trainer):
    """A command that asks for {targets} leaves renders of them. Any other leaves a splat model."""

    def __init__(self, options: TrainingOptions, words: tuple[str, ...]) -> None:
        self._template = template = Template(words, options.method)
        template.require_program(options.directory)
        settings = {"command": shlex.join(words), **template.values}
        super().__init__(options, settings, rasterises="targets" not in template.used)

    def train(self, target: Target, folder: ResultFolder, progress: Progress) -> SavedModel:
        place, target = CommandFolder(folder.path / "command"), _as_an_arm(target)
        points = starting_points(target.scene, target.holdout, self.options.points)
        place.prepare(target.scene, target.photos, target.split, target.arm, points)
        words = self._template.filled(place.placeholders)
        torch.cuda.empty_cache()  # The command needs the memory that earlier jobs have left.
        started = monotonic()
        run_logged(words, place.log, progress, self.options.directory)
        if place.left_nothing():
            raise failure("The command left nothing in {output}", place.log)
        return self._saved(target, folder, place.output, self._training(monotonic() - started))

    def is_intact(self, saved: SavedModel, folder: ResultFolder) -> bool:
        # The trainer's other scripts may add to its folder, and each scoring audits it anew.
        return (folder.path / saved.file).is_dir()

    @contextmanager
    def open(
        self, saved: SavedModel, target: Target, folder: ResultFolder, progress: Progress
    ) -> Iterator[Subject]:
        place = CommandFolder(folder.path / "command")
        with ExitStack() as stack:
            try:
                subject = self._subject(place, _as_an_arm(target), stack)
            except ViewgapError as error:
                raise ViewgapError(
                    f"{error} (The command's output is kept, and `viewgap eval` takes any such "
                    f"options. To train this arm again, delete {folder.path}.)"
                ) from error
            found = subject.method
            record = {
                "model_sha256": found.model_sha256,
                "source": found.source,
                # Without {seed}, the trainer used a seed of its own.
                "seed": saved.method.seed if "seed" in self._template.used else None,
            }
            yield replace(subject, method=saved.method.model_copy(update=record))

    def _subject(self, place: CommandFolder, target: Target, stack: ExitStack) -> Subject:
        path = place.output if self.backend is None else place.model()
        trail = follow_trail(path, target.scene, target.split, target.arm)
        if self.backend is None:
            return stack.enter_context(open_renders(path, trail, target, None, True, self.device))
        # A trainer's own record of its background comes before the user's.
        background = target.photos.settings.background
        stated = None if trail.run or background == BLACK else background
        options = RenderingOptions(background=stated)
        splats = open_splat_file(path, trail, target.scene, options, self.backend)
        return splats.subject(target, None, True)


def _as_an_arm(target: Target) -> Target:
    """Exports and audits know only arms, so a selection's holdout becomes the arm of a split."""
    if target.selection is None:
        return target
    scene, extrap = target.scene, target.holdout
    interp = holdout_of(scene, evenly_spread(len(scene.views), len(extrap.test)))
    return replace(target, split=split_of(scene, target.split.rule, interp, extrap), selection=None)
