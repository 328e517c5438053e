"""`run --seeds`, `--sectors` and `--folds`: a study of one scene and one method, with no file."""

from pathlib import Path

from pydantic import ValidationError

from viewgap.evaluation.scorer import Scoring
from viewgap.protocol.split import checked_count, make_split
from viewgap.report.findings import Report
from viewgap.results.study import StudyFolder
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import first_problem
from viewgap.spec.progress import Progress
from viewgap.study.describe import scene_sha256
from viewgap.study.design import Design
from viewgap.study.experiments import Site
from viewgap.study.options import TrainingOptions
from viewgap.study.plan import Plan
from viewgap.study.runner import run_plan
from viewgap.study.tables import MOST_SEEDS


def run_shorthand(
    site: Site,
    options: TrainingOptions,
    seeds: int | None,
    sectors: int | None,
    folds: bool,
    scoring: Scoring,
    output: Path,
    progress: Progress,
) -> Report:
    _refuse_idle_flags(site, seeds, sectors, folds)
    folder = StudyFolder(output)
    folder.check()
    scene, method = site.scene, options.method
    content = {
        "scenes": [{"path": scene.source, "holdout": site.holdout}],
        "images": scene.photo_folder and str(scene.photo_folder),
        "rule": site.rule,
        "count": None if site.holdout else site.count,
        **options.photos.model_dump(),
        "points": options.points,
        "backend": options.backend,
        "methods": [
            method.model_dump(include={"name", "steps", "stop_at"})
            | {"command": options.command, "set": method.overrides}
        ],
        "seeds": range(method.seed, method.seed + (seeds or 1)),
        "experiments": {"sectors": sectors and {"number": sectors}, "folds": {} if folds else None},
    }
    try:
        design = Design.model_validate(content)
    except ValidationError as error:
        raise ViewgapError(f"--{first_problem(error)}.") from error
    plan = Plan(design, None, folder)
    given = scene_sha256(scene, Photos(scene, options.photos), options.points)
    if plan.sources[0].address.sha256 != given:
        raise ViewgapError(
            f"A study's workers read {scene.source}, which is not the scene that was given. "
            "Save that scene and give its path."
        )
    return run_plan(plan, design, scoring, progress)


def _refuse_idle_flags(site: Site, seeds: int | None, sectors: int | None, folds: bool) -> None:
    for flag, number in (("--seeds", seeds), ("--sectors", sectors)):
        if number is not None and not 1 <= number <= MOST_SEEDS:
            raise ViewgapError(f"{flag} cannot be {number}. Give 1 to {MOST_SEEDS}.")
    if site.holdout is not None and (folds or sectors):
        flag = "--folds" if folds else "--sectors"
        raise ViewgapError(f"{flag} chooses the held-out views itself. Leave out --holdout.")
    if folds and site.count is not None:
        raise ViewgapError("Each fold holds out one view in 8. Leave out --count.")
    checked_count(site.scene, site.count)
    if site.holdout is not None and (site.rule != "paper" or site.count is not None):
        make_split(site.scene, site.rule, site.holdout, site.count)
