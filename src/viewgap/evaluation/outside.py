"""`eval`: audit what a trainer left, hold it against the scene, and score it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch

from viewgap.evaluation.arm import Subject, Target, score_arm
from viewgap.evaluation.rendering_options import RenderingOptions
from viewgap.evaluation.renders.model import open_renders
from viewgap.evaluation.reported import import_scores
from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.evaluation.splat_file import open_splat_file
from viewgap.evaluation.trail import Trail, follow_trail
from viewgap.evaluation.trained_photos import warn_of_other_photos
from viewgap.protocol.holdout import Arm, Split
from viewgap.results.folder import ResultFolder
from viewgap.results.records import Result
from viewgap.scene.model import Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import OFFICIAL_3DGS
from viewgap.spec.progress import Progress
from viewgap.spec.rendering import BLACK, WHITE, Colour
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backend import Backend
from viewgap.splats.backends import choose_backend


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Nothing is written until every check has passed."""

    scene: Scene
    split: Split
    arm: Arm
    photos: PhotoSettings
    rendering: RenderingOptions
    scoring: Scoring
    backend: str
    name: str | None
    seed: int | None
    alignment_check: bool
    folder: ResultFolder | None
    progress: Progress

    def of_model(self, path: Path) -> Result:
        trail, backend = self._trail(path), choose_backend(self.backend)
        if (model := trail.model_at(path)).suffix == ".npz":
            return self._of_field(model, trail, backend)
        splats = open_splat_file(path, trail, self.scene, self.rendering, backend)
        target = self._target(trail, splats.conventions.background)
        warn_of_other_photos(trail, target)
        subject = splats.subject(target, self.name, self.alignment_check)
        return self._score(target, subject, backend.device)

    def _of_field(self, path: Path, trail: Trail, backend: Backend) -> Result:
        # Importing NGP's kernels takes time that a Gaussian model has no use for.
        from viewgap.evaluation.field import open_field

        field = open_field(path, trail, backend)
        self._refuse_options(f"is for Gaussian models, and {path.name} is not one")
        if self.rendering.background not in (None, field.model.background):
            raise ViewgapError(f"--background: {path} has its own. Leave it out.")
        target = self._target(trail, field.model.background)
        warn_of_other_photos(trail, target)
        subject = field.subject(target, self.name, self.alignment_check)
        return self._score(target, subject, backend.device)

    def of_renders(self, path: Path) -> Result:
        self._refuse_options("is for --model: --renders draws nothing")
        if self.folder and path.resolve().is_relative_to(self.folder.path.resolve()):
            raise ViewgapError(f"{path} is in the output folder. Choose another output folder.")
        trail = self._trail(path)
        if path.suffix == ".json":
            return self._import(path, trail)
        target = self._target(trail, self.rendering.background or trail.background)
        cuda = self.backend != "cpu" and torch.cuda.is_available()
        device = torch.device("cuda" if cuda else "cpu")
        with open_renders(path, trail, target, self.name, self.alignment_check, device) as subject:
            return self._score(target, subject, device)

    def _import(self, path: Path, trail: Trail) -> Result:
        if self.scoring.profile != OFFICIAL_3DGS:
            raise ViewgapError(
                f"{path} holds scores of the 3dgs profile. Leave out --profile, or give the "
                "renders themselves."
            )
        result = import_scores(
            path, trail, self.scene, self.split, self.arm, self.scoring, self.name
        )
        if self.folder is not None:
            with self._claim():
                result.save(self.folder.result)
        return result

    def _trail(self, path: Path) -> Trail:
        return follow_trail(path, self.scene, self.split, self.arm).seeded(self.seed)

    def _refuse_options(self, why: str) -> None:
        for option, value in self.rendering:
            if value is not None and option != "background":
                raise ViewgapError(f"--{option.replace('_', '-')} {why}. Leave it out.")

    def _target(self, trail: Trail, background: Colour) -> Target:
        photos = Photos(self.scene, self.photos).on(background)
        # nerfstudio's grey would keep its scores apart from others' on the very same photos.
        its_own = trail.run and background not in (BLACK, WHITE, self.rendering.background)
        if its_own and not photos.any_transparent():
            photos = photos.on(BLACK)
        photos.check(self.split.arms[self.arm].test)
        return Target(self.scene, photos, self.split, self.arm, trail.points)

    def _score(self, target: Target, subject: Subject, device: torch.device) -> Result:
        scorer = Scorer(self.scoring, device, self.progress)
        with self._claim():
            return score_arm(target, subject, scorer, self.folder, self.progress)

    def _claim(self) -> AbstractContextManager[None]:
        return nullcontext() if self.folder is None else self.folder.claim(self.split, self.arm)
