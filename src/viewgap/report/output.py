"""A report's folder: the page, the JSON, and tables and figures for a paper."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

from viewgap.analysis.gap import Gap
from viewgap.analysis.grid import Grid
from viewgap.analysis.replicates import Subject, about
from viewgap.analysis.statistics import groups
from viewgap.metrics.table import METRICS
from viewgap.protocol.holdout import ARMS
from viewgap.report import figures
from viewgap.report.canvas import pdf
from viewgap.report.findings import Report, analyse, sections
from viewgap.report.formats import DISTANCES
from viewgap.report.page import SIGNATURE, page
from viewgap.report.protocol import protocol_files
from viewgap.report.qualitative import qualitative_plots
from viewgap.report.table import Field, Plot, Section, Table, subject_table
from viewgap.report.viewer import viewer_data
from viewgap.report.writers import WRITERS, comma_separated
from viewgap.results.arm import Selection
from viewgap.results.records import Result
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write
from viewgap.spec.progress import Progress, silent

PAGE, JSON = "report.html", "report.json"


def load_libraries() -> None:
    """They take most of a small report's time, so whoever is idle beforehand may load them."""
    writers = (f"matplotlib.backends.backend_{kind}" for kind in ("svg", "pdf"))
    for name in ("scipy.stats", "matplotlib.figure", *writers):
        import_module(name)


def write_folder(
    folder: Path, grid: Grid, progress: Progress = silent, page_only: bool = False
) -> Report:
    """Replace an earlier report in `folder`, and touch no other file there."""
    if folder.exists() and not folder.is_dir():
        raise ViewgapError(f"{folder} is a file. Name a folder for the output.")
    report = analyse(grid)
    shown = sections(report, grid)
    if page_only:
        with atomic_write(folder / PAGE) as file:
            file.write(page(report, shown, grid, viewer_data(grid)).encode())
        return report.model_copy(update={"report": str((folder / PAGE).absolute())})
    on_page = [plot for section in shown.values() for plot in section.plots]
    plots = _named([*on_page, *_maps(grid), *qualitative_plots(grid)])
    files = {}
    # Pictures are decoded outside the interpreter's lock, so that can go on while plots are drawn.
    with ThreadPoolExecutor(1) as beside:
        viewer = beside.submit(viewer_data, grid)
        for done, (name, plot) in enumerate(plots.items(), 1):
            files[name] = pdf(plot.draw())
            progress("Drawing", done, len(plots))
    texts = [(PAGE, page(report, shown, grid, viewer.result())), *_texts(report, shown, grid)]
    files = {name: text.encode() for name, text in texts} | files
    report = report.model_copy(
        update={"report": str((folder / PAGE).absolute()), "files": (JSON, *files)}
    )
    earlier = _earlier_files(folder, report.files)
    for name in report.files:
        if (folder / name).exists() and name not in earlier:
            raise ViewgapError(
                f"{folder / name} is not from a viewgap report, and would be replaced. "
                "Move it, or choose another output folder."
            )
    # An outdated table must not pass for a new one, and the list is written before what it lists.
    for name in earlier - {JSON}:
        (folder / name).unlink()
    report.save(folder / JSON)
    for name, content in files.items():
        with atomic_write(folder / name) as file:
            file.write(content)
    return report


def _texts(report: Report, shown: Mapping[str, Section], grid: Grid) -> Iterator[tuple[str, str]]:
    for suffix, text in protocol_files(report.protocol).items():
        yield f"protocol.{suffix}", text
    for table in (table for section in shown.values() for table in section.tables):
        for suffix, write in WRITERS.items():
            yield f"tables/{table.key}.{suffix}", write(table)
    yield "tables/views.csv", comma_separated(_views(grid))


def _views(grid: Grid) -> Table:
    keys = ("name", *METRICS, *DISTANCES, "uncovered")
    runs: list[tuple[Subject | Gap, list[Result]]]
    runs = [(cell.gap, cell.results(arm)) for cell in grid.paired for arm in ARMS]
    paired = {stored for cell in grid.cells for stored in cell.extrap}
    runs += [
        (Subject(**about([each])), [s.result for s in each.extrap if s not in paired])
        for each in grid.alone
    ]

    def choice(of: Selection | None, view: str) -> list[str | None]:
        if of is None:
            return [None, None]
        fixed = ("no", "yes")[view in of.fixed] if of.fixed else None
        return [f"{of.strategy} {of.repeat}: {', '.join(of.added)}", fixed]

    rows = (
        (of, [result.method.seed, run, result.arm, *chosen, *(getattr(view, key) for key in keys)])
        for of, results in runs
        for run, result in enumerate(results)
        for view in result.views
        for chosen in [choice(result.selection, view.name)]
    )
    fields = [Field(key) for key in ("seed", "run", "arm", "added", "fixed", *keys)]
    return subject_table("views", "Every held-out view", fields, rows)


def _maps(grid: Grid) -> list[Plot]:
    """Of each scene's first split, which is named unless it is the paper's."""
    plots = []
    for cells in groups(grid.cells, lambda cell: cell.gap.scene):
        scene, _, split = cells[0].names
        name = f"map-{scene}" if split == "paper" else f"map-{scene}-{split}"
        plots.append(Plot(name, scene, partial(figures.camera_map, cells[0].split)))
    return plots


def _named(plots: Iterable[Plot]) -> dict[str, Plot]:
    """Under file names that LaTeX and every file system take, and that no two plots share."""
    named: dict[str, Plot] = {}
    for plot in plots:
        stem = re.sub("[^a-z0-9]+", "-", plot.name.lower())[:80].strip("-")
        while f"figures/{stem}.pdf" in named:
            stem += f"-{len(named)}"
        named[f"figures/{stem}.pdf"] = plot
    return named


def _earlier_files(folder: Path, names: Sequence[str]) -> set[str]:
    """Those that are there and that a report wrote. A run writes the page alone."""
    ours = (folder / PAGE).is_file() and SIGNATURE.encode() in (folder / PAGE).read_bytes()[:1000]
    listed: Sequence[str] = []
    try:
        content = json.loads((folder / JSON).read_bytes())
        listed = content["files"] if content["format"] == "viewgap.report" else []
    except ValueError:
        # It is damaged, so what a report would write is taken for the earlier report's.
        listed = names if ours else []
    except (FileNotFoundError, KeyError, TypeError):
        pass
    patterns = ("report.*", "protocol.*", "tables/*", "figures/*")
    there = {path.relative_to(folder).as_posix() for p in patterns for path in folder.glob(p)}
    return {name for name in there if name in listed or (name == PAGE and ours)}
