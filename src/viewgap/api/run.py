"""The whole job."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from viewgap.api.inputs import as_colour, as_scene, checked, lpips_file
from viewgap.api.split import split
from viewgap.results.folder import RunFolder
from viewgap.results.ownership import require_outside
from viewgap.scene.model import Scene
from viewgap.spec.metrics import choose_metrics, choose_profile
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import METRICS, MethodSettings, PhotoSettings
from viewgap.study.options import TrainingOptions
from viewgap.study.summary import Summary

if TYPE_CHECKING:
    from viewgap.report.findings import Report

DEMO_FOLDER = "viewgap-demo"


def run(
    scene: Scene | str | Path,
    *,
    output: str | Path,
    method: str | None = None,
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
    background: str | Sequence[float] = "black",
    backend: str = "auto",
    metrics: str | Iterable[str] = METRICS,
    profile: str = "3dgs",
    lpips_weights: str | Path | None = None,
    progress: Progress = silent,
) -> "Summary | Report":
    """Split, train both arms, score them and write a report. Called again, it resumes.

    `method` is "3dgs" by default. `command` trains with an outside program instead, and `method`
    then names the results. `settings` changes the method's own, or fills a command's placeholders.
    With `seeds`, `sectors` or `folds` it is a study, and returns what `run_study` does.
    """
    from viewgap.methods.command.template import split_command

    chosen, chosen_profile = choose_metrics(metrics), choose_profile(profile)
    photos = checked(PhotoSettings, lens=lens, max_size=max_size, background=as_colour(background))
    scene = as_scene(scene)
    method_settings = checked(
        MethodSettings,
        name=method or ("3dgs" if command is None else "command"),
        steps=steps,
        stop_at=stop_at,
        seed=seed,
        scene=scene.name,
        overrides=settings or {},
    )
    options = checked(
        TrainingOptions,
        method=method_settings,
        command=None if command is None else split_command(command),
        photos=photos,
        points=points,
        backend=backend,
    )
    require_outside(Path(output), scene)

    from viewgap.evaluation.scorer import Scoring

    scoring = Scoring(chosen, lpips_file(lpips_weights), chosen_profile)
    if folds or sectors is not None or seeds is not None:
        from viewgap.study.experiments import Site
        from viewgap.study.shorthand import run_shorthand

        site = Site(scene, rule, None if holdout is None else Path(holdout), count)
        return run_shorthand(site, options, seeds, sectors, folds, scoring, Path(output), progress)

    from viewgap.study.pair import run_pair

    folder = RunFolder(Path(output))
    folder.check()
    arms = split(scene, rule=rule, holdout=holdout, count=count)
    return run_pair(scene, arms, options, scoring, folder, progress)


def demo(*, output: str | Path = DEMO_FOLDER, progress: Progress = silent) -> Summary:
    """`run` on a generated scene. It needs no network, and so leaves LPIPS out."""
    from viewgap.study.demo import run_demo

    return run_demo(RunFolder(Path(output)), progress)
