"""The whole job."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from viewgap.api.inputs import as_colour, as_method, as_points_policy, as_scene, checked
from viewgap.api.public import public
from viewgap.metrics.scoring import choose_scoring
from viewgap.metrics.table import DEFAULT_METRICS
from viewgap.protocol.split import make_split
from viewgap.results.output import OutputFolder
from viewgap.results.ownership import require_outside
from viewgap.scene.model import Scene
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import PhotoSettings
from viewgap.study.executors import ExecutorSettings
from viewgap.study.head_start import head_start
from viewgap.study.summary import Summary

if TYPE_CHECKING:
    from viewgap.methods.own import Part
    from viewgap.report.findings import Report

DEMO_FOLDER = "viewgap-demo"


@public
def run(
    scene: Scene | str | Path,
    *,
    output: str | Path,
    method: "Part | Sequence[Part] | None" = None,
    command: str | Sequence[str | Path] | None = None,
    settings: Mapping[str, object] | None = None,
    steps: int | None = None,
    stop_at: int | None = None,
    seed: int = 0,
    seeds: int | None = None,
    sectors: int | None = None,
    folds: bool = False,
    rule: str = "paper",
    holdout: str | Path | None = None,
    count: int | None = None,
    points: str = "all",
    max_size: int | None = None,
    lens: str = "undistort",
    alpha: str = "transparency",
    background: str | Sequence[float] = "black",
    backend: str = "auto",
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    profile: str = "3dgs",
    lpips_weights: str | Path | None = None,
    explain: bool = False,
    progress: Progress = silent,
) -> "Summary | Report":
    """Split, train both arms, score them and write a report. Called again, it resumes.

    `method` is a name ("3dgs" by default), a hook or plug-in of your own, or a list such as
    ["mip-splatting", MyHook()]. `command` trains with an outside program instead, and `method`
    then names the results. `settings` changes the method's own, or fills a command's placeholders.
    With `seeds`, `sectors` or `folds` it is a study, and returns what `run_study` does.
    `explain` adds `causes`: what the gap is made of.
    """
    scoring = choose_scoring(metrics, profile, lpips_weights)
    photo_settings = checked(
        PhotoSettings, lens=lens, alpha=alpha, max_size=max_size, background=as_colour(background)
    )
    repeats = folds or sectors is not None or seeds is not None
    with head_start(ExecutorSettings(), backend) if repeats else nullcontext():
        scene = as_scene(scene)
        asked = as_method(
            method,
            command,
            steps=steps,
            stop_at=stop_at,
            seed=seed,
            scene=scene.name,
            overrides=settings or {},
        )
        folder, listed = OutputFolder(Path(output)), None if holdout is None else Path(holdout)
        require_outside(folder.path, scene)
        folder.check()
        if listed and (rule != "paper" or count is not None):
            make_split(scene, rule, listed, count)  # It refuses the flags that a holdout overrules.

        from viewgap.scene.photos import Photos
        from viewgap.study.run import plan_repeats, run_pair
        from viewgap.study.runner import run_plan
        from viewgap.study.scene import KEPT_BYTES, StudyScene

        photos = Photos(scene, photo_settings, 0 if repeats else KEPT_BYTES)
        given = StudyScene(photos, as_points_policy(points), rule, listed, count)
        if not repeats:
            return run_pair(given, asked, backend, scoring, folder, progress, explain)
        plan = plan_repeats(given, asked, backend, folder, seeds, sectors, folds)
        return run_plan(plan, scoring, progress, explain=explain)


@public
def demo(*, output: str | Path = DEMO_FOLDER, progress: Progress = silent) -> Summary:
    """`run` with `explain` on a generated scene. It needs no network, so it leaves LPIPS out."""
    from viewgap.study.run import run_demo

    return run_demo(OutputFolder(Path(output)), progress)
