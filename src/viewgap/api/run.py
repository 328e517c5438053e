"""The whole job."""

from collections.abc import Iterable
from pathlib import Path

from viewgap.api.inputs import as_scene, checked, lpips_file
from viewgap.api.split import split
from viewgap.results.folder import RunFolder
from viewgap.results.ownership import require_outside
from viewgap.scene.model import Scene
from viewgap.spec.metrics import choose_metrics
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import METRICS, MethodSettings, PhotoSettings
from viewgap.study.summary import Summary

DEMO_FOLDER = "viewgap-demo"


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
    settings = checked(MethodSettings, name=method, steps=steps, stop_at=stop_at, seed=seed)
    photo_settings = checked(PhotoSettings, lens=lens, max_size=max_size)
    scene = as_scene(scene)
    folder = RunFolder(Path(output))
    require_outside(folder.path, scene)
    folder.check()
    arms = split(scene, rule=rule, holdout=holdout)

    from viewgap.evaluation.scorer import Scoring
    from viewgap.scene.photos import Photos
    from viewgap.study.pair import run_pair

    photos, scoring = Photos(scene, photo_settings), Scoring(chosen, lpips_file(lpips_weights))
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
