"""A grid of jobs from one file."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from viewgap.api.inputs import lpips_file
from viewgap.results.study import StudyFolder
from viewgap.spec.collector import without_collection
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import choose_metrics, choose_profile
from viewgap.spec.progress import Progress, silent
from viewgap.study.listing import JobList

if TYPE_CHECKING:
    from viewgap.report.findings import Report


@overload
def run_study(
    file: str | Path, *, output: str | Path, dry_run: Literal[False] = ..., progress: Progress = ...
) -> "Report": ...
@overload
def run_study(
    file: str | Path, *, output: str | Path, dry_run: Literal[True], progress: Progress = ...
) -> JobList: ...
@overload
def run_study(
    file: str | Path, *, output: str | Path, dry_run: bool, progress: Progress = ...
) -> "Report | JobList": ...
def run_study(
    file: str | Path, *, output: str | Path, dry_run: bool = False, progress: Progress = silent
) -> "Report | JobList":
    """Run the jobs of a TOML file that `output` still lacks, and report on them all.

    A job that fails raises nothing: it is in the report's `missing`. `dry_run` lists the jobs and
    what is done, and writes nothing.
    """
    from viewgap.study.design import read_design

    file, folder = Path(file), StudyFolder(Path(output))
    design = read_design(file)
    folder.check()
    try:
        metrics = choose_metrics(_beside(file, design.metrics))
        profile = choose_profile(design.profile)
    except ViewgapError as error:
        raise ViewgapError(f"{file}: {str(error).removeprefix('--')}") from error

    from viewgap.evaluation.scorer import Scoring
    from viewgap.study.plan import Plan
    from viewgap.study.runner import list_jobs, run_plan

    scoring = Scoring(metrics, lpips_file(design.lpips_weights), profile)
    with without_collection():
        plan = Plan(design, file, folder)
        if dry_run:
            return list_jobs(plan, scoring)
    return run_plan(plan, design, scoring, progress)


def _beside(file: Path, metrics: str | tuple[str, ...]) -> list[str]:
    """A metric's model, as in depth=FOLDER, is a path like any other if it is there."""
    placed = []
    for metric in metrics.split(",") if isinstance(metrics, str) else metrics:
        name, _, model = metric.partition("=")
        path = file.parent.absolute() / model.strip()
        placed.append(f"{name}={path}" if model and path.exists() else metric)
    return placed
