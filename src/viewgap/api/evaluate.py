"""Scoring what a trainer made."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from viewgap.api.inputs import as_scene, checked, lpips_file
from viewgap.protocol.holdout import ARMS, Arm, Split
from viewgap.protocol.split import fit_split
from viewgap.results.folder import ResultFolder
from viewgap.results.ownership import require_outside
from viewgap.results.records import Result
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import choose_metrics
from viewgap.spec.progress import Progress, silent
from viewgap.spec.rendering import BLACK
from viewgap.spec.settings import METRICS, PhotoSettings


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
    settings = checked(PhotoSettings, lens=lens, max_size=max_size)
    scene = as_scene(scene)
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
    scorer = Scorer(Scoring(chosen, lpips_file(lpips_weights)), rasteriser.device, progress)
    with nullcontext() if folder is None else folder.claim(split, arm):
        return score_arm(Target(scene, photos, split, arm), subject, scorer, folder, progress)
