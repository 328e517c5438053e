"""`viewgap study`."""

from collections import Counter
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from rich.table import Table
from rich.text import Text
from typer import Argument, Exit, Option

import viewgap
from viewgap.cli import options
from viewgap.cli.console import JOBS_FAILED, RESUMES, show, working
from viewgap.report.formats import counted
from viewgap.report.text_table import table, text
from viewgap.study.summary import JobList, ListedJob, State

if TYPE_CHECKING:
    from viewgap.report.findings import Report


def study(
    file: Annotated[
        Path, Argument(metavar="FILE.toml", help="The scenes, methods and experiments.")
    ],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Where the jobs and the report go.")
    ],
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the jobs and what is done, and write nothing.")
    ] = False,
    explain: options.Explain = False,
    json: options.Json = False,
) -> None:
    """Run experiments over scenes, methods and seeds, here or on a cluster, and write one report.

    Run again, it does only what is new or unfinished. It exits with 1 if a job failed.

    \b
    Example, with a file that holds
      scenes = ["scenes/garden", "scenes/bonsai"]
      methods = ["3dgs", "mip-splatting"]
      seeds = 3
    \b
      viewgap study mine.toml -o runs/mine --dry-run
      viewgap study mine.toml -o runs/mine
    """
    with working(RESUMES) as progress:
        answer = viewgap.run_study(
            file, output=output, dry_run=dry_run, explain=explain, progress=progress
        )
    if isinstance(answer, JobList):
        show(answer if json else _job_table(answer), _totals(answer))
    else:
        show_study(answer, json)


def show_study(report: "Report", json: bool) -> None:
    from viewgap.report.terminal import report_text

    show(report if json else report_text(report), f"Report: {report.report}")
    if report.missing:
        raise Exit(JOBS_FAILED)


def _job_table(listed: JobList) -> Table:
    made = table(["Scene", "Method", "Seed", "Results", "State"], [])
    jobs = [(job, _settings(job)) for job in listed.jobs]
    shared: dict[tuple[str, str], set[str]] = {}
    for job, settings in jobs:
        shared[job.scene, job.method] = shared.get((job.scene, job.method), settings) & settings
    for job, settings in jobs:
        own = sorted(settings - shared[job.scene, job.method])
        method = Text("\n  ").join(map(text, (job.method, *own)))
        cells = (text(job.scene), method, str(job.seed), Text("\n".join(job.roles)))
        made.add_row(*cells, job.state, style="dim" if job.state == "done" else "")
    return made


def _settings(job: ListedJob) -> set[str]:
    return {f"{key}={dumps(value)}" for key, value in job.settings.items()}


def _totals(listed: JobList) -> str:
    states = Counter(job.state for job in listed.jobs)
    counts = (f"{states[state]:,} {state}" for state in get_args(State) if states[state])
    return f"{counted(len(listed.jobs), 'job')}: {', '.join(counts)}."
