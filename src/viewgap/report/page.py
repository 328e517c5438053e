"""A matched pair as one page that needs no other file and no network."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from jinja2 import Environment, PackageLoader, StrictUndefined

from viewgap.analysis.examples import best_median_worst, ranking_metric, shared_views
from viewgap.analysis.gap import gap_of
from viewgap.protocol.holdout import Arm
from viewgap.report.finding import finding
from viewgap.report.formats import ARM_COLOURS, COLUMNS, footnotes, printable
from viewgap.report.pictures import Picture, embed
from viewgap.report.provenance import provenance
from viewgap.results.folder import ResultFolder
from viewgap.results.records import Result, Scores, ViewScores
from viewgap.spec.files import atomic_write

MOST_SHARED_VIEWS = 3


@dataclass(frozen=True)
class Example:
    """One arm's render of one view."""

    name: str
    score: str
    angle_deg: float
    photo: Picture
    render: Picture


@dataclass(frozen=True)
class ArmSummary:
    name: Arm
    mean: Scores
    mean_angle_deg: float
    ranked_by: str | None
    examples: dict[str, Example]


def write_report(path: Path, interp: ResultFolder, extrap: ResultFolder) -> None:
    """Write the page for two arms, which must be a matched pair."""
    # Matplotlib takes longer to import than a pose-only command takes to run.
    from viewgap.report.figures import camera_map, inline_svg

    a, b = interp.load(), extrap.load()
    gap, shared = gap_of(a, b), shared_views(a, b)
    template = _environment().get_template("report.html.jinja")
    page = template.render(
        gap=gap,
        split=a.split,
        finding=finding(gap, a.split.rule),
        columns=COLUMNS,
        footnotes=footnotes(gap.gap),
        colours=ARM_COLOURS,
        arms=[_summary(interp, a), _summary(extrap, b)],
        camera_map=inline_svg(camera_map(a.split)),
        shared_count=len(shared),
        shared=[(_example(interp, x), _example(extrap, y)) for x, y in shared[:MOST_SHARED_VIEWS]],
        provenance=provenance(a, b),
    )
    with atomic_write(path) as file:
        file.write(page.encode())


def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("viewgap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup, a subclass of str, is ours; a plain string may be a user's.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )


def _summary(folder: ResultFolder, result: Result) -> ArmSummary:
    metric = ranking_metric(result)
    views = best_median_worst(result, metric) if metric else {}
    return ArmSummary(
        name=result.arm,
        mean=result.mean,
        mean_angle_deg=fmean(view.angle_deg for view in result.views),
        ranked_by=next((column.label for column in COLUMNS if column.metric == metric), None),
        examples={label: _example(folder, view) for label, view in views.items()},
    )


def _example(folder: ResultFolder, view: ViewScores) -> Example:
    scores = (
        f"{column.label} {column.amount(value)}"
        for column in COLUMNS
        if (value := column.value(view)) is not None
    )
    return Example(
        name=view.name,
        score=", ".join(scores) or "no score",
        angle_deg=view.angle_deg,
        photo=embed(folder.photo(view.name)),
        render=embed(folder.render(view.name)),
    )
