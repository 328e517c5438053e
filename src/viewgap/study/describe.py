"""Checksums of all the scene's files that bear on a run or a job."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np

from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.points import PointsPolicy, starting_points
from viewgap.results.run import RunRecord
from viewgap.scene.model import Points, Scene
from viewgap.scene.photos import Photos
from viewgap.study.trainers import Trainer

_ENCODER = json.JSONEncoder(sort_keys=True)


def describe_run(scene: Scene, photos: Photos, split: Split, trainer: Trainer) -> RunRecord:
    options = trainer.options
    starts = [starting_points(scene, split.arms[arm], options.points) for arm in ARMS]
    return RunRecord(
        scene=split.scene,
        cameras_sha256=_cameras_sha256(scene),
        arms_sha256=split.arms.digest(),
        photo_folder=photos.folder,
        photo_settings=photos.settings,
        photos_sha256=photos.sha256,
        points=options.points,
        points_sha256=None if scene.points is None else _points_sha256(filter(None, starts)),
        method=options.method.name,
        seed=options.method.seed,
        method_settings=trainer.settings,
        backend=None if trainer.backend is None else trainer.backend.name,
    )


def scene_sha256(scene: Scene, photos: Photos, points: PointsPolicy) -> str:
    """Of all that a job may read of a scene. Its name and place are no part of it."""
    parts = [scene.names, _cameras_sha256(scene), photos.folder, photos.sha256]
    if scene.points is not None:
        parts.append(_points_sha256([scene.points]))
        if points == "train-only" and (tracks := scene.points.tracks) is not None:
            seen = hashlib.sha256(tracks.points.tobytes() + tracks.views.tobytes())
            parts += [tracks.names, seen.hexdigest()]
    return sha256_of(parts)


def sha256_of(*values: object) -> str:
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()


def _cameras_sha256(scene: Scene) -> str:
    checksum = hashlib.sha256()
    for view in scene.views:
        c = view.camera
        numbers = [c.width, c.height, c.fx, c.fy, c.cx, c.cy, *c.rotation.flat, *c.translation]
        # In float32, since another machine may compute a pose's last digits differently.
        checksum.update(np.array(numbers, np.float32).tobytes() + repr(view.lens).encode())
    return checksum.hexdigest()


def _points_sha256(starts: Iterable[Points]) -> str:
    checksum = hashlib.sha256()
    for points in starts:
        checksum.update(points.positions.tobytes() + points.colours.tobytes())
    return checksum.hexdigest()
