"""From a scene to its check's folder."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from viewgap.capture.check import verdict
from viewgap.capture.check.faults import faulty_photos
from viewgap.capture.check.forecast import Forecast, Forecaster
from viewgap.capture.check.given import GivenModel
from viewgap.capture.check.planning import may_be_blocked, most_helpful
from viewgap.capture.check.quick import quick_models, with_long_side
from viewgap.capture.check.reprojection import Image, Lesson, lesson_of
from viewgap.evaluation.failure import why_failed
from viewgap.methods.base import Model
from viewgap.metrics.render import to_pixels
from viewgap.protocol.candidates import Candidates, candidates_for
from viewgap.protocol.frame import Poses, camera_at
from viewgap.protocol.layout import layout_of, subject_of
from viewgap.protocol.nearest import farthest_first
from viewgap.protocol.suggestions import given_candidates, spots, suggestions_at
from viewgap.protocol.surfaces import surfaces_of
from viewgap.report.check import CheckPictures, check_page, error_picture
from viewgap.report.coverage.pose_file import save_poses
from viewgap.results.cameras import Cameras
from viewgap.results.check import Check, CheckFolder, Forecasted, HelpfulPose
from viewgap.results.folder import save_png
from viewgap.results.ownership import locked, unfinished
from viewgap.scene.model import Camera, Floats, Pixels, Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write
from viewgap.spec.progress import Progress
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backends import choose_backend
from viewgap.study.scene import KEPT_BYTES, StudyScene

VIEWPOINTS = 120
MOST_PICTURED = 12
FRAMING_SIDE = 480
DETAIL_SIDE = 640


@dataclass(frozen=True, eq=False)
class Asked:
    scene: Scene
    settings: PhotoSettings
    steps: int | None
    backend: str
    suggest: int
    candidates: Scene | None
    model: Path | None


def in_detail(photos: Photos) -> Photos:
    """The same photos, at a size that shows blur and what the quick models leave out."""
    size = max(DETAIL_SIDE, photos.settings.max_size or 0)
    return Photos(photos.scene, photos.settings.model_copy(update={"max_size": size}), KEPT_BYTES)


def forecaster_of(
    models: Sequence[Model], photos: Photos, whole: Photos
) -> tuple[Forecaster, list[Lesson]]:
    names, lessons = photos.scene.names, []
    for name in names:
        render = _mean_render(models, photos.camera(name))
        lessons.append(lesson_of(whole.load(name), photos.mask(name), render))
    return Forecaster(models, map(photos.camera, names), lessons), lessons


def run_check(asked: Asked, folder: CheckFolder, progress: Progress) -> Check:
    scene, photos = asked.scene, Photos(asked.scene, asked.settings, KEPT_BYTES)
    given = given_candidates(scene, asked.candidates) if asked.candidates else None
    photos.check(scene.names)
    backend = choose_backend(asked.backend)
    judged = GivenModel(asked.model, photos, backend) if asked.model else None
    with locked(folder.path), unfinished(folder.path):
        folder.record.unlink(missing_ok=True)
        homes = quick_models(StudyScene(photos), asked.steps, backend, folder.models, progress)
        models = list(homes.values())
        if failure := why_failed(models[0], photos, scene.names):
            raise ViewgapError(f"A quick model of {scene.name} does not fit it: {failure}")
        examination = _Examination(asked, photos, models, judged, folder, progress)
        check, new, pictures = examination.check(given)
        check = check.model_copy(update={"models": tuple(home.name for home in homes)})
        with atomic_write(folder.page) as file:
            file.write(check_page(check, Poses.of(scene), new, pictures).encode())
        Cameras.of(photos).save(folder.cameras)
        check.save(folder.record)
    return check


class _Examination:
    def __init__(
        self,
        asked: Asked,
        photos: Photos,
        models: Sequence[Model],
        judged: GivenModel | None,
        folder: CheckFolder,
        progress: Progress,
    ) -> None:
        self._asked, self._photos, self._models, self._judged = asked, photos, models, judged
        self._folder, self._progress, self._scene = folder, progress, asked.scene
        self._whole = in_detail(photos)
        self._forecaster, lessons = forecaster_of(models, photos, self._whole)
        with atomic_write(folder.lessons) as file:
            np.savez(file, *lessons)

    def check(self, given: Candidates | None) -> tuple[Check, Floats, CheckPictures]:
        scene, poses, candidates = self._scene, Poses.of(self._scene), self._asked.candidates
        layout, pool = layout_of(poses), _viewpoints(self._scene)
        like = self._photos.camera(scene.names[0])
        forecasts = self._forecasts("viewpoints", pool, [like] * len(pool.centres))
        viewpoints = verdict.graded(pool, forecasts)
        stretches = verdict.stretches(poses, layout, viewpoints)
        named: dict[str, Forecast] = {}
        if given and candidates:
            sized = [with_long_side(max(like.shape), view.camera) for view in candidates.views]
            pool, forecasts = given, self._forecasts("candidates", given, sized)
            named = dict(zip(candidates.names, forecasts, strict=True))
        chosen = most_helpful(forecasts, spots(scene, pool), self._asked.suggest)
        rows = [row for row, _ in chosen]
        suggestions = [
            HelpfulPose(
                **dict(pose),
                expected_gain_db=gain,
                may_be_blocked=not given and _is_blocked(scene, forecasts[row]),
            )
            for pose, (row, gain) in zip(
                suggestions_at(scene, pool, rows, candidates), chosen, strict=True
            )
        ]
        faulty = faulty_photos(self._photos, self._whole, self._models[0])
        self._folder.suggestions.unlink(missing_ok=True)
        if suggestions:
            save_poses(self._folder.suggestions, scene, suggestions)
        check = Check(
            scene=scene.name,
            views=len(scene.views),
            size=(like.width, like.height),
            layout=layout,
            verdict=verdict.verdict(layout, stretches, faulty),
            stretches=tuple(stretches),
            faulty_photos=tuple(faulty),
            candidates=self._saved(named),
            suggestions=tuple(suggestions),
            viewpoints=tuple(viewpoints),
            warnings=self._photos.warnings,
            model=str(self._asked.model.absolute()) if self._asked.model else None,
            page=str(self._folder.page.absolute()),
        )
        new = np.stack([pool.centres[rows], pool.forwards[rows]])
        return check, new, self._pictures(check, [forecasts[row] for row in rows], named)

    def _forecasts(self, what: str, pool: Candidates, likes: Sequence[Camera]) -> list[Forecast]:
        found: list[Forecast] = []
        for like, *pose in zip(likes, pool.centres, pool.forwards, pool.ups, strict=True):
            camera = camera_at(self._scene, like, *pose)
            render = self._judged.render(camera) if self._judged else None
            found.append(self._forecaster(camera, render=render))
            self._progress(f"Forecasting at {what}", len(found), len(likes))
        return found

    def _saved(self, named: Mapping[str, Forecast]) -> tuple[Forecasted, ...]:
        if self._folder.maps.exists():
            shutil.rmtree(self._folder.maps)
        for name, forecast in named.items():
            with atomic_write(self._folder.map(name, ".npy")) as file:
                np.save(file, forecast.error)
            save_png(self._folder.map(name, ".png"), error_picture(forecast.error))
        return tuple(
            Forecasted(name=name, expected_psnr=found.psnr, unseen_share=found.unseen_share)
            for name, found in named.items()
        )

    def _pictures(
        self, check: Check, chosen: Sequence[Forecast], named: Mapping[str, Forecast]
    ) -> CheckPictures:
        worst = sorted(check.candidates, key=lambda each: each.expected_psnr)[:MOST_PICTURED]
        shown = {s.nearest for s in check.suggestions[:MOST_PICTURED]}
        shown |= {photo.name for photo in check.faulty_photos[:MOST_PICTURED]}
        return CheckPictures(
            photos={name: self._whole.load(name) for name in shown},
            framings=[self._framing(forecast) for forecast in chosen[:MOST_PICTURED]],
            candidates={
                each.name: (named[each.name].colour, named[each.name].error) for each in worst
            },
        )

    def _framing(self, forecast: Forecast) -> Pixels:
        camera = forecast.camera
        large = with_long_side(max(FRAMING_SIDE, *camera.shape), camera)
        return to_pixels(_mean_render(self._models, large))


def _mean_render(models: Sequence[Model], camera: Camera) -> Image:
    renders = [model.render(camera, depth=False).colour.clamp(0, 1) for model in models]
    return np.asarray(np.mean([render.numpy(force=True) for render in renders], 0))


def _is_blocked(scene: Scene, forecast: Forecast) -> bool:
    if layout_of(poses := Poses.of(scene)) != "orbit":
        return False
    subject = np.linalg.solve(scene.world_to_colmap, [*subject_of(poses), 1])[:3]
    return may_be_blocked(forecast.surface, subject)


def _viewpoints(scene: Scene) -> Candidates:
    """Poses that the capture could have had, spread evenly."""
    poses = Poses.of(scene)
    pool = candidates_for(poses, layout_of(poses), surfaces_of(scene))
    if not len(pool.centres):
        pool = Candidates(poses.centres, poses.forwards, poses.ups)
    places = np.hstack([(pool.centres - poses.centres[0]) / poses.radius, pool.forwards])
    rows, _ = farthest_first(places, places[:1], min(VIEWPOINTS, len(places)))
    return replace(
        pool, centres=pool.centres[rows], forwards=pool.forwards[rows], ups=pool.ups[rows]
    )
