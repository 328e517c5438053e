"""A run's record, with checksums of all the scene's files that bear on it."""

import hashlib
from collections.abc import Iterable
from dataclasses import astuple

import numpy as np

from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.points import starting_points
from viewgap.results.run import RunRecord
from viewgap.scene.model import Points, Scene
from viewgap.scene.photos import Photos
from viewgap.study.trainers import Trainer


def describe_run(scene: Scene, photos: Photos, split: Split, trainer: Trainer) -> RunRecord:
    options = trainer.options
    starts = [starting_points(scene, split.arms[arm], options.points) for arm in ARMS]
    return RunRecord(
        scene=split.scene,
        cameras_sha256=_cameras_sha256(scene),
        arms_sha256=split.arms.digest(),
        photo_folder=photos.folder,
        photo_settings=photos.settings,
        photos_sha256=photos.digest(scene.names),
        points=options.points,
        points_sha256=None if scene.points is None else _points_sha256(filter(None, starts)),
        method=options.method.name,
        seed=options.method.seed,
        method_settings=trainer.settings,
        backend=None if trainer.backend is None else trainer.backend.name,
    )


def _cameras_sha256(scene: Scene) -> str:
    checksum = hashlib.sha256()
    for view in scene.views:
        numbers = np.hstack([np.ravel(value) for value in astuple(view.camera)])
        # In float32, since another machine may compute a pose's last digits differently.
        checksum.update(numbers.astype(np.float32).tobytes() + repr(view.lens).encode())
    return checksum.hexdigest()


def _points_sha256(starts: Iterable[Points]) -> str:
    checksum = hashlib.sha256()
    for points in starts:
        checksum.update(points.positions.tobytes() + points.colours.tobytes())
    return checksum.hexdigest()
