"""The table of analyses, which is also the report's JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from viewgap.analysis.angles import AngleTrend, angle_trends
from viewgap.analysis.causes import Decomposition, Support, decompositions, support
from viewgap.analysis.comparison import MainRow, main_rows
from viewgap.analysis.controls import CopyControl, SameImage, copy_controls, same_image
from viewgap.analysis.differences import Difference, against_baseline
from viewgap.analysis.explanation import Cause, explained_gaps
from viewgap.analysis.folds import FoldGap, fold_gaps
from viewgap.analysis.gap import Gap, gap_rows
from viewgap.analysis.grid import Grid, gaps
from viewgap.analysis.methods import (
    GapCorrelation,
    Rank,
    Reversal,
    gap_correlations,
    ranks,
    reversals,
)
from viewgap.analysis.proxies import Downstream, downstream
from viewgap.analysis.published import BesidePublished, beside_published
from viewgap.analysis.remedies import Advantage, Effect, advantages, effects
from viewgap.analysis.spreads import (
    AcrossScenes,
    SectorSpread,
    SeedSpread,
    across_scenes,
    sector_spreads,
    seed_spreads,
)
from viewgap.analysis.sweep import Curve, curves
from viewgap.analysis.warnings import Warned, warnings_in
from viewgap.report.formats import mixed_note, steps_notes
from viewgap.report.headline import headline
from viewgap.report.protocol import protocol
from viewgap.report.sections import causes as diagnosis
from viewgap.report.sections import (
    controls,
    explanation,
    methods,
    remedies,
    scores,
    splits,
    spreads,
)
from viewgap.report.sections.downstream import proxies
from viewgap.report.table import Section, Table
from viewgap.results.search import LeftOut, Missing
from viewgap.spec.display import Displayed
from viewgap.spec.files import Document


@dataclass(frozen=True)
class By:
    """How a field of the report is found, and how it is shown if anything was."""

    find: Callable[[Grid], Sequence[Any]]
    show: Callable[[Sequence[Any], Grid], Section]


class Report(Displayed, Document):
    """A new analysis is one more field with a `By`. The page shows them in this order."""

    format: Literal["viewgap.report"] = "viewgap.report"
    finding: str
    finding_notes: tuple[str, ...] = ()
    """Who is best in each arm, and what the finding leaves out."""
    main: Annotated[tuple[MainRow, ...], By(main_rows, scores.main)] = ()
    causes: Annotated[tuple[Cause, ...], By(explained_gaps, explanation.causes)] = ()
    differences: Annotated[tuple[Difference, ...], By(against_baseline, methods.differences)] = ()
    gaps: Annotated[tuple[Gap, ...], By(gaps, scores.gaps)]
    folds: Annotated[tuple[FoldGap, ...], By(fold_gaps, splits.folds)]
    scenes: Annotated[tuple[AcrossScenes, ...], By(across_scenes, spreads.scenes)]
    seeds: Annotated[tuple[SeedSpread, ...], By(seed_spreads, spreads.seeds)]
    sectors: Annotated[tuple[SectorSpread, ...], By(sector_spreads, spreads.sectors)]
    sweep: Annotated[tuple[Curve, ...], By(curves, splits.sweep)]
    ranks: Annotated[tuple[Rank, ...], By(ranks, methods.ranks)]
    reversals: Annotated[tuple[Reversal, ...], By(reversals, methods.reversals)]
    correlations: Annotated[tuple[GapCorrelation, ...], By(gap_correlations, methods.correlations)]
    angles: Annotated[tuple[AngleTrend, ...], By(angle_trends, diagnosis.angles)]
    harmonics: Annotated[tuple[Decomposition, ...], By(decompositions, diagnosis.harmonics)]
    same_image: Annotated[tuple[SameImage, ...], By(same_image, controls.same_image)]
    copy_baseline: Annotated[tuple[CopyControl, ...], By(copy_controls, controls.copy_baseline)]
    support: Annotated[tuple[Support, ...], By(support, diagnosis.support)]
    ablation: Annotated[tuple[Effect, ...], By(effects, remedies.ablation)]
    selection: Annotated[tuple[Advantage, ...], By(advantages, remedies.selection)]
    proxies: Annotated[tuple[Downstream, ...], By(downstream, proxies)]
    published: Annotated[tuple[BesidePublished, ...], By(beside_published, controls.published)]
    missing: Annotated[tuple[Missing, ...], By(lambda grid: grid.missing, scores.missing)]
    protocol: tuple[str, ...]
    """A paragraph for a paper, for each way of splitting and scoring."""
    left_out: tuple[LeftOut, ...]
    mixed: tuple[str, ...]
    warnings: tuple[Warned, ...] = ()
    report: str | None = None
    """The absolute path of report.html."""
    files: tuple[str, ...] = ()
    """All that was written, relative to the output folder."""

    def _headline(self) -> str:
        return self.finding

    def _rows(self) -> Iterator[tuple[object, ...]]:
        return gap_rows(self.gaps)


ANALYSES = {
    key: by
    for key, field in Report.model_fields.items()
    for by in field.metadata
    if isinstance(by, By)
}


def analyse(grid: Grid) -> Report:
    finding, notes = headline(grid)
    return Report.model_validate(
        {key: by.find(grid) for key, by in ANALYSES.items()}
        | {"finding": finding, "finding_notes": notes, "protocol": protocol(grid)}
        | {"left_out": grid.left_out, "mixed": grid.mixed, "warnings": warnings_in(grid)}
    )


def sections(report: Report, grid: Grid) -> dict[str, Section]:
    """Those that have something to show."""
    shown = {}
    for key, by in ANALYSES.items():
        if found := getattr(report, key):
            section = by.show(found, grid)
            tables = [_with_caveats(table, grid) for table in section.tables if table.rows]
            shown[key] = replace(section, tables=tables)
    return shown


def _with_caveats(table: Table, grid: Grid) -> Table:
    """Those that hold wherever the table sets methods side by side."""
    texts = {value for row in table.rows for value in row if isinstance(value, str)}
    named = texts | {text.rpartition(" [")[0] for text in texts}
    steps = steps_notes(cell for cell in grid.paired if cell.names.method in named)
    mixed = [mixed_note(grid.mixed)] if grid.mixed else []
    return replace(table, notes=[*table.notes, *steps, *mixed])
