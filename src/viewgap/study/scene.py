"""A scene as jobs use it: its photos, its starting points and the user's way of splitting it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from viewgap.datasets.standard import tell_benchmark
from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.points import PointsPolicy, starting_points
from viewgap.protocol.split import make_split
from viewgap.results.checksums import cameras_sha256, points_sha256, tracks_sha256
from viewgap.results.records import Inputs, MethodRecord, RunRecord
from viewgap.scene.load import read_scene
from viewgap.scene.model import MaskChoice, Scene
from viewgap.scene.photos import Photos
from viewgap.scene.working_frame import working_frame
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import sha256_of
from viewgap.spec.settings import MethodSettings, PhotoSettings

if TYPE_CHECKING:
    # It imports torch, which must wait until a study's worker has had its head start.
    from viewgap.methods.base import Method

KEPT_BYTES = 2**30
"""Decoding a scene's photos can take as long as a short job, so a process keeps this many."""


@dataclass(frozen=True)
class SceneAddress:
    """How a worker finds a scene, and sees that it is the one that was planned for."""

    path: Path
    images: str | Path | None
    photos: PhotoSettings
    points: PointsPolicy
    sha256: str
    excluded: tuple[str, ...]
    masks: MaskChoice
    warnings: tuple[str, ...]
    """A worker does not check the scene again, so it is told what the checks said."""


@dataclass(frozen=True, eq=False)
class StudyScene:
    photos: Photos
    points: PointsPolicy = "all"
    rule: str = "paper"
    holdout: Path | None = None
    count: int | None = None
    as_released: bool = False
    """Whether to train as release 0.1 did: in the scene's own frame, and without its masks."""

    @property
    def scene(self) -> Scene:
        return self.photos.scene

    @cached_property
    def split(self) -> Split:
        """The one of a plain run. A holdout takes the place of the rule and the count."""
        if self.holdout is None:
            split = make_split(self.scene, self.rule, count=self.count)
        else:
            split = make_split(self.scene, holdout=self.holdout)
        tell_benchmark(split)
        return split

    @cached_property
    def inputs(self) -> Inputs:
        """Without what depends on the method."""
        return Inputs(
            cameras_sha256=cameras_sha256(self.scene),
            photo_folder=self.photos.folder,
            photo_settings=self.photos.settings,
            photos_sha256=self.photos.sha256,
            points=self.points,
            points_sha256=points_sha256(self.scene.points),
            backend=None,
            frame=None if self.as_released else working_frame(self.scene),
            masked=not self.as_released and self.photos.any_masked(),
        )

    @cached_property
    def address(self) -> SceneAddress:
        scene, inputs = self.scene, self.inputs
        parts = [scene.names, inputs.cameras_sha256, inputs.photo_folder, inputs.photos_sha256]
        if scene.points is not None:
            parts.append(str(inputs.points_sha256))
            if self.points == "train-only" and (tracks := scene.points.tracks) is not None:
                parts += [tracks.names, tracks_sha256(tracks)]
        options = (self.photos.settings, self.points, sha256_of(parts))
        loading = (scene.excluded, scene.masks, scene.warnings)
        return SceneAddress(scene.source, scene.photo_folder, *options, *loading)

    def wanted(self, asked: MethodSettings, method: "Method", backend: str | None) -> MethodRecord:
        frame = None if method.has_own_frame else self.inputs.frame
        own = {"backend": backend, "frame": frame, "code_sha256": method.code_sha256}
        inputs = self.inputs.model_copy(update=own)
        return MethodRecord(
            name=asked.name, seed=asked.seed, settings=method.settings, inputs=inputs
        )

    def run_record(self, split: Split, method: MethodRecord) -> RunRecord:
        assert method.inputs is not None
        starts = (starting_points(self.scene, split.arms[arm], self.points) for arm in ARMS)
        return RunRecord(
            **dict(method.inputs) | {"points_sha256": points_sha256(*starts)},
            scene=split.scene,
            arms_sha256=split.arms.digest(),
            method=method.name,
            seed=method.seed or 0,
            method_settings=method.settings,
        )


@lru_cache(1)
def reopened(address: SceneAddress) -> Photos:
    if photos := found_at(address):
        return photos
    raise ViewgapError(f"{address.path} has changed since the study began. Start it again.")


def found_at(address: SceneAddress) -> Photos | None:
    """None if another scene is there."""
    scene = read_scene(address.path, address.images, address.excluded, masks=address.masks)
    photos = Photos(replace(scene, warnings=address.warnings), address.photos, KEPT_BYTES)
    return photos if StudyScene(photos, address.points).address.sha256 == address.sha256 else None
