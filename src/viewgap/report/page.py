"""A report as one page that needs no other file and no network."""

import re
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from viewgap.analysis.gap import marks_of
from viewgap.analysis.grid import Grid, arrange
from viewgap.report.canvas import inline_svg
from viewgap.report.findings import Report, analyse, sections
from viewgap.report.formats import ARM_COLOURS, counted, marked, printable
from viewgap.report.provenance import provenance
from viewgap.report.table import Section
from viewgap.report.viewer import viewer_data
from viewgap.results.finding import Stored
from viewgap.results.folder import ResultFolder
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write

MOST_PLOTS = 6
"""In a section. The folder of figures has them all."""
MOST_PROVENANCES = 300
SIGNATURE = '<meta name="generator" content="viewgap">'


def write_report(path: Path, interp: ResultFolder, extrap: ResultFolder) -> None:
    """Write the page for two arms, which must be a matched pair."""
    found = [Stored(folder, folder.load()) for folder in (interp, extrap)]
    grid = arrange(found)
    if not grid.cells:
        raise ViewgapError(f"{grid.left_out[0].folder} has no gap. {grid.left_out[0].reason}")
    report = analyse(grid)
    text = page(report, sections(report, grid), grid, viewer_data(grid))
    with atomic_write(path) as file:
        file.write(text.encode())


def page(
    report: Report, shown: Mapping[str, Section], grid: Grid, viewer: Mapping[str, object]
) -> str:
    made = [(c.names, c.gap.marks, c.results("interp"), c.results("extrap")) for c in grid.paired]
    made += [(r.names, marks_of(r.results), r.results, r.results) for r in grid.alone]
    provenances = [
        (names, marks, len(extraps), provenance(interps[0], extraps[0]))
        for names, marks, interps, extraps in made[:MOST_PROVENANCES]
    ]
    # What the page's heading says needs no column, and a phone has no room for one.
    known = ["Scene"] if len({names.scene for names, *_ in made}) == 1 else []
    known += ["Method", "Split"] if len(made) == 1 else []
    return (
        _environment()
        .get_template("report.html.jinja")
        .render(
            report=report,
            subject=_subject(grid),
            sentence=re.sub(r"(?<=\.) \[[a-z, ]+\]$", "", report.finding),
            marks=grid.marks,
            sections=shown,
            known=known,
            most_plots=MOST_PLOTS,
            inline_svg=inline_svg,
            marked=marked,
            colours=ARM_COLOURS,
            viewer=viewer,
            provenances=provenances,
            single=len(made) == 1,
        )
    )


def _subject(grid: Grid) -> str:
    def named(names: set[str], noun: str) -> str:
        return min(names) if len(names) == 1 else counted(len(names), noun)

    shown = [*(cell.names for cell in grid.paired), *(runs.names for runs in grid.alone)]
    scenes = named({names.scene for names in shown}, "scene")
    return f"{scenes} \N{MIDDLE DOT} {named({names.method for names in shown}, 'method')}"


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("viewgap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup, a subclass of str, is ours; a plain string may be a user's.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
