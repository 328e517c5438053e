"""The public functions. Each imports what is heavy only when it is called."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from viewgap.protocol.holdout import ARMS, Arm, Split
from viewgap.protocol.split import fit_split, make_split
from viewgap.results.folder import ResultFolder, RunFolder
from viewgap.results.ownership import require_outside
from viewgap.results.records import Result
from viewgap.scene import load
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.metrics import choose_metrics
from viewgap.spec.progress import Progress, silent
from viewgap.spec.rendering import BLACK
from viewgap.spec.settings import METRICS, MethodSettings, PhotoSettings
from viewgap.study.summary import Summary

DEMO_FOLDER = "viewgap-demo"
Settings = TypeVar("Settings", bound=Record)


def load_scene(path: str | Path, *, images: str | Path | None = None) -> Scene:
    """Read the poses in a folder or pose file. `images` picks a photo folder, such as images_4."""
    return load.load_scene(path, images)


def split(
    scene: Scene | str | Path,
    *,
    rule: str = "paper",
    holdout: str | Path | None = None,
    output: str | Path | None = None,
) -> Split:
    """Both arms of a scene. `holdout` is a file that lists the extrap arm's views, one a line."""
    scene = _scene(scene)
    made = make_split(scene, rule, None if holdout is None else Path(holdout))
    if output is not None:
        require_outside(Path(output), scene)
        made.save(output)
    return made


def evaluate(
    scene: Scene | str | Path,
    *,
    split: Split | str | Path,
    arm: Arm,
    model: str | Path,
    output: str | Path | None = None,
    sh_degree: int | None = None,
    max_size: int | None = None,
    lens: str = "undistort",
    backend: str = "auto",
    metrics: str | Iterable[str] = METRICS,
    lpips_weights: str | Path | None = None,
    progress: Progress = silent,
) -> Result:
    """Score a splat PLY on one arm's held-out views. `output` gets the result and the renders."""
    if arm not in ARMS:
        raise ViewgapError(f"--arm: there is no arm {arm!r}. Choose {' or '.join(ARMS)}.")
    chosen = choose_metrics(metrics)
    settings = _checked(PhotoSettings, lens=lens, max_size=max_size)
    scene = _scene(scene)
    split = fit_split(split if isinstance(split, Split) else Split.load(split), scene)
    folder = None if output is None else ResultFolder(Path(output))
    if folder is not None:
        require_outside(folder.path, scene)

    from viewgap.evaluation.arm import Target, score_arm
    from viewgap.evaluation.scorer import Scorer, Scoring
    from viewgap.evaluation.splat_file import open_splat_file
    from viewgap.scene.photos import Photos
    from viewgap.splats.backends import choose_backend

    rasteriser = choose_backend(backend)
    subject = open_splat_file(Path(model), sh_degree, rasteriser)
    conventions = subject.model.conventions
    background = BLACK if conventions is None else conventions.background
    photos = Photos(scene, settings.model_copy(update={"background": background}))
    photos.check(split.arms[arm].test)
    scorer = Scorer(Scoring(chosen, _weights(lpips_weights)), rasteriser.device, progress)
    with nullcontext() if folder is None else folder.claim(split, arm):
        return score_arm(Target(scene, photos, split, arm), subject, scorer, folder, progress)


def run(
    scene: Scene | str | Path,
    *,
    output: str | Path,
    method: str = "3dgs",
    steps: int | None = None,
    stop_at: int | None = None,
    seed: int = 0,
    rule: str = "paper",
    holdout: str | Path | None = None,
    max_size: int | None = None,
    lens: str = "undistort",
    backend: str = "auto",
    metrics: str | Iterable[str] = METRICS,
    lpips_weights: str | Path | None = None,
    progress: Progress = silent,
) -> Summary:
    """Split, train both arms, score them and write a report. Called again, it resumes."""
    chosen = choose_metrics(metrics)
    settings = _checked(MethodSettings, name=method, steps=steps, stop_at=stop_at, seed=seed)
    photo_settings = _checked(PhotoSettings, lens=lens, max_size=max_size)
    scene = _scene(scene)
    folder = RunFolder(Path(output))
    require_outside(folder.path, scene)
    folder.check()
    arms = split(scene, rule=rule, holdout=holdout)

    from viewgap.evaluation.scorer import Scoring
    from viewgap.scene.photos import Photos
    from viewgap.study.pair import run_pair

    photos, scoring = Photos(scene, photo_settings), Scoring(chosen, _weights(lpips_weights))
    return run_pair(scene, photos, arms, settings, backend, scoring, folder, progress)


def demo(*, output: str | Path = DEMO_FOLDER, progress: Progress = silent) -> Summary:
    """`run` on a generated scene. It needs no network, and so leaves LPIPS out."""
    from viewgap.datasets.demo import DEMO_STEPS, write_demo_scene

    folder = RunFolder(Path(output))
    with folder.claim():
        write_demo_scene(folder.demo_scene, progress)
    return run(
        folder.demo_scene, output=output, steps=DEMO_STEPS, metrics="psnr,ssim", progress=progress
    )


def _scene(scene: Scene | str | Path) -> Scene:
    return scene if isinstance(scene, Scene) else load_scene(scene)


def _weights(named: str | Path | None) -> Path | None:
    named = named or os.environ.get("VIEWGAP_LPIPS_WEIGHTS")
    return Path(named) if named else None


def _checked(kind: type[Settings], **options: object) -> Settings:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "--" + str(problem["loc"][0]).replace("_", "-")
        raise ViewgapError(f"{flag} cannot be {problem['input']!r}. {problem['msg']}.") from error
