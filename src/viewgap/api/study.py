"""A grid of jobs from one file."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from viewgap.api.public import public
from viewgap.metrics.scoring import choose_scoring
from viewgap.results.output import OutputFolder
from viewgap.spec.collector import without_collection
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.study.head_start import head_start
from viewgap.study.summary import JobList

if TYPE_CHECKING:
    from viewgap.report.findings import Report


@overload
def run_study(
    file: str | Path,
    *,
    output: str | Path,
    dry_run: Literal[False] = ...,
    explain: bool = ...,
    progress: Progress = ...,
) -> "Report": ...
@overload
def run_study(
    file: str | Path,
    *,
    output: str | Path,
    dry_run: Literal[True],
    explain: bool = ...,
    progress: Progress = ...,
) -> JobList: ...
@overload
def run_study(
    file: str | Path,
    *,
    output: str | Path,
    dry_run: bool,
    explain: bool = ...,
    progress: Progress = ...,
) -> "Report | JobList": ...
@public
def run_study(
    file: str | Path,
    *,
    output: str | Path,
    dry_run: bool = False,
    explain: bool = False,
    progress: Progress = silent,
) -> "Report | JobList":
    """Run the jobs of a TOML file that `output` still lacks, and report on them all.

    A job that fails raises nothing: it is in the report's `missing`. `dry_run` lists the jobs and
    what is done, and writes nothing. `explain` is as the file's `explain = true`.
    """
    from viewgap.study.design import read_design

    file, folder = Path(file), OutputFolder(Path(output))
    design = read_design(file)
    folder.check()
    try:
        scoring = choose_scoring(
            _beside(file, design.metrics), design.profile, design.lpips_weights
        )
    except ViewgapError as error:
        raise ViewgapError(f"{file}: {str(error).removeprefix('--')}") from error

    with nullcontext() if dry_run else head_start(design.executor, design.backend):
        from viewgap.study.expand import plan_study
        from viewgap.study.runner import run_plan

        with without_collection():
            plan = plan_study(design, file, folder)
            if dry_run:
                return plan.listed(scoring)
        return run_plan(plan, scoring, progress, design.keep_models, explain or design.explain)


def _beside(file: Path, metrics: str | tuple[str, ...]) -> list[str]:
    """A metric's model, as in depth=FOLDER, is a path like any other if it is there."""
    placed = []
    for metric in metrics.split(",") if isinstance(metrics, str) else metrics:
        name, _, model = metric.partition("=")
        path = file.parent.absolute() / model.strip()
        placed.append(f"{name}={path}" if model and path.exists() else metric)
    return placed
