"""What might narrow the gap: a regulariser, or a few more views."""

from collections.abc import Sequence
from functools import partial

from viewgap.analysis.grid import Grid
from viewgap.analysis.remedies import Advantage, Effect
from viewgap.analysis.statistics import groups
from viewgap.metrics.table import MAIN_METRICS
from viewgap.report import figures
from viewgap.report.formats import marked
from viewgap.report.table import INTERVAL, Field, Plot, Section, Table, ends, share, subject_table

WAYS = {
    "remaining": (
        "the views that remain",
        "Each choice is scored on the views that it leaves, as in the paper. Those differ, so "
        "coverage also gains by taking the hardest views out of the test.",
    ),
    "unreserved": (
        "the views that remain, with a fixed set reserved",
        "The models of the fixed set's table, each scored on all the views that it leaves.",
    ),
    "fixed": (
        "the fixed set",
        "Every choice is scored on the same views, which none could draw from.",
    ),
}


def ablation(found: Sequence[Effect], _: Grid) -> Section:
    scored = (row for row in found if row.gain.psnr is not None)
    plots = [
        Plot(
            f"ablation-{rows[0].baseline}-{rows[0].split}",
            f"Against {rows[0].baseline}, {rows[0].split}. A dot is a scene",
            partial(figures.gains, rows),
        )
        for rows in groups(scored, lambda row: (row.baseline, row.split))
    ]
    lead = "The extrap arm with a regulariser, against the same method without it."
    return Section("Regularisers", lead, [ablation_table(found)], plots)


def ablation_table(found: Sequence[Effect]) -> Table:
    fields = [
        Field("Baseline", quiet=True, detail=True),
        *(Field(name, ".2f", "Extrap PSNR (dB)") for name in ("plain", "with")),
        *(
            Field(c.heading, f"+z.{c.digits}f", "Gain", strong=not i, detail=bool(i))
            for i, c in enumerate(MAIN_METRICS)
        ),
        Field("Improved", "s"),
        Field("Baseline SD", ".2f", detail=True),
        *(Field(end, "+z.2f", INTERVAL, detail=True) for end in ("low", "high")),
    ]
    rows = (
        (
            row,
            [
                *(row.baseline, row.plain.psnr, row.regularised.psnr),
                *(row.gain[metric] for metric in MAIN_METRICS),
                *(share(row.improved, row), row.baseline_sd, *ends(row.interval)),
            ],
        )
        for row in found
    )
    notes = ["A positive gain means that the regulariser helps. Each side is a mean over seeds."]
    if any(row.scene and row.baseline_sd is None for row in found):
        notes.append("Against a baseline of one seed, a small gain may be the noise of training.")
    if any(row.interval for row in found):
        notes.append("The interval is Student's, for the mean gain in PSNR over scenes like these.")
    return subject_table("ablation", "Regularisers on the extrap arm", fields, rows, notes)


def selection(found: Sequence[Advantage], _: Grid) -> Section:
    plots = [
        Plot(
            f"selection-{_way(of)}-{of.method}-{of.split}",
            f"{marked(of.method, of.marks)} on {WAYS[_way(of)][0]}",
            partial(figures.advantages, rows),
        )
        for rows in groups(_in_order(found), lambda row: (row.method, row.split, _way(row)))
        if (of := rows[0])
    ]
    lead = (
        "A few of the extrap arm's held-out views are moved into training: those farthest from "
        "any training view (coverage), or random ones."
    )
    return Section("View selection", lead, selection_tables(found), plots)


def selection_tables(found: Sequence[Advantage]) -> list[Table]:
    fields = [
        Field("Added", "d"),
        Field("none", ".2f", "PSNR (dB)", detail=True),
        *(Field(name, ".2f", "PSNR (dB)") for name in ("coverage", "random")),
        Field("lead", "+z.2f", "PSNR (dB)", strong=True),
        Field("Draws", "d", detail=True),
        *(Field(end, ".2f", f"Random, {INTERVAL}", detail=True) for end in ("low", "high")),
        *(Field(name, "s") for name in ("Win", "Sig.")),
    ]
    test = (
        "Sig.: coverage is above Student's 95% interval for the mean of three or more random "
        "choices. That is the paper's test, and a lenient one: against five, another random choice "
        "passes it one time in six."
    )
    tables = []
    for alike in groups(_in_order(found), _way):
        rows = (
            (
                row,
                [
                    *(row.added, row.before, row.coverage, row.random),
                    *(row.advantage, len(row.draws) or None, *ends(row.random_interval)),
                    *(share(row.wins, row), share(row.significant, row)),
                ],
            )
            for row in alike
        )
        way = _way(alike[0])
        title, note = WAYS[way]
        title = f"View selection, on {title}"
        tables.append(subject_table(f"selection-{way}", title, fields, rows, [note, test]))
    return tables


def _in_order(found: Sequence[Advantage]) -> list[Advantage]:
    return sorted(found, key=lambda row: _way(row) == "unreserved")


def _way(row: Advantage) -> str:
    reserved = (row.scored_on, row.drawn_from) == ("remaining", "unreserved")
    return "unreserved" if reserved else row.scored_on
