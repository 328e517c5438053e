"""A scene's reference model: trained briefly on all photos, and used only for its depth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from viewgap.evaluation.visibility import DepthView
from viewgap.methods.base import Context, TrainingScene
from viewgap.methods.gaussian.method import GaussianMethod
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.recipes.original import Original
from viewgap.metrics.scoring import Scoring
from viewgap.results.folder import STUDY_MARK, ModelFolder
from viewgap.results.ownership import locked
from viewgap.results.records import MethodRecord
from viewgap.scene.model import Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import sha256_of
from viewgap.spec.progress import Progress
from viewgap.spec.settings import MethodSettings, PhotoSettings
from viewgap.splats.backend import Backend
from viewgap.study.job import Fit, Tools
from viewgap.study.scene import KEPT_BYTES, StudyScene
from viewgap.study.train import whole

REVISION = 2
"""Raise it when the same reference comes to give other masks or scores."""
LONG_SIDE = 256
MOST_PHOTOS = 2_000
"""Every held-out pixel is looked for in every training photo."""
PASSES, FEWEST_STEPS, MOST_STEPS = 10, 800, 6_000
PLAIN: dict[str, JsonValue] = {"sh_degree": 0, "reset_every": 10**6, "prune_size": 100}
"""Colour that cannot vary with direction has to be put in the right place."""
FROM_POINTS: dict[str, JsonValue] = {
    "start_opacity": 0.7,
    "start_scale": 0.5,
    "scale_rate": 0.03,
    "rotation_rate": 0.005,
    "grow_gradient": 0.001,
    "refine_after": 200,
}
"""Opaque Gaussians that soon flatten, and seldom split, stay near the surfaces that SfM found."""
WITHOUT_POINTS = 3
"""The factor on the steps of a scene whose surfaces have to be found from nothing."""


class _Geometry(GaussianMethod):
    def __init__(self, scene: Scene) -> None:
        steps = min(max(PASSES * len(scene.names), FEWEST_STEPS), MOST_STEPS)
        asked = MethodSettings(steps=steps, overrides=PLAIN | FROM_POINTS)
        if scene.points is None:
            asked = MethodSettings(steps=WITHOUT_POINTS * steps, overrides=PLAIN)
        super().__init__(Original, asked)

    def fit(self, scene: TrainingScene, context: Context) -> GaussianModel:
        model = super().fit(scene, context)
        # It has seen the held-out photos, so nothing that could draw them is kept.
        model.gaussians.sh_dc.zero_()
        return model


@dataclass(eq=False, kw_only=True)
class Reference(Fit):
    """Its key leaves out the back end, so that a stored model serves on any machine."""

    method: GaussianMethod
    cache: Path

    @classmethod
    def of(cls, scene: Scene, settings: PhotoSettings, cache: Path) -> Self:
        small = {"max_size": min(settings.max_size or LONG_SIDE, LONG_SIDE)}
        photos, method = (
            Photos(scene, settings.model_copy(update=small), KEPT_BYTES),
            _Geometry(scene),
        )
        inputs = StudyScene(photos).inputs.model_copy(update={"code_sha256": method.code_sha256})
        wanted = MethodRecord(name="reference", seed=0, settings=method.settings, inputs=inputs)
        key = sha256_of(REVISION, scene.names, method.settings, inputs.model_dump())[:16]
        return cls(key=key, wanted=wanted, open_photos=lambda: photos, method=method, cache=cache)

    @property
    def model_folder(self) -> ModelFolder:
        return ModelFolder(self.cache / self.key, STUDY_MARK)

    def depths(self, backend: Backend, progress: Progress) -> tuple[str, dict[str, DepthView]]:
        """The model's checksum and every view's depth. It is trained unless it is stored."""
        folder, photos, views = self.model_folder, self.open_photos(), {}
        with locked(folder.path, wait=True):
            if not ((saved := folder.saved()) and folder.is_intact(saved)):
                folder.record.unlink(missing_ok=True)
                photos.check(photos.scene.names)
                saved = self.fit(whole(photos.scene), Tools(self.method, backend), progress)
                saved.save(folder.record)
                folder.drop_checkpoints()
            context = Context(self.model_folder.path, backend=backend)
            model = self.method.load(context.folder / saved.file, context)
        for name in photos.scene.names:
            camera = photos.camera(name)
            rendering = backend.render(model.gaussians, camera, model.conventions, 0, depth=True)
            views[name] = DepthView.of(camera, rendering, photos.mask(name))
        return str(saved.method.model_sha256), views


def require_explicable(scene: Scene, scoring: Scoring) -> None:
    """Raises before any work is done."""
    if "psnr" not in scoring.metrics:
        raise ViewgapError("--explain divides up the gap in PSNR. Add psnr to --metrics.")
    if len(scene.views) > MOST_PHOTOS:
        raise ViewgapError(
            f"--explain takes up to {MOST_PHOTOS:,} photos, and {scene.name} has "
            f"{len(scene.views):,}. Leave it out, or use fewer photos."
        )
    if absent := [view.name for view in scene.views if view.photo is None]:
        raise ViewgapError(
            f"--explain needs every photo of {scene.name}, and {absent[0]} is missing. "
            "Add the training photos, or leave it out."
        )
