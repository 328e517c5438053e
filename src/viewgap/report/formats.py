"""How scores and names are written, alike in every kind of report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from viewgap.protocol.holdout import Arm, Rule
from viewgap.results.records import Scores
from viewgap.spec.settings import Score

MISSING = "n/a"
ARM_COLOURS: dict[Arm, str] = {"interp": "#2b8ae0", "extrap": "#e2671b"}
"""Readable on white and on black, and told apart under colour blindness."""
MARKS = {
    "reported": "the scores come from the trainer's own file, and viewgap did not compute them.",
    "unverified": "nothing shows that the model was trained without the held-out views.",
}
DISTANCES = {
    "angle_deg": "Angle to the nearest training camera (\N{DEGREE SIGN})",
    "direction_angle_deg": "Angle to the nearest training direction (\N{DEGREE SIGN})",
    "path_distance": "Distance along the path to training",
}


@dataclass(frozen=True)
class Column:
    """How one metric is shown."""

    metric: Score
    label: str
    unit: str
    digits: int

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def value(self, scores: Scores) -> float | None:
        value: float | None = getattr(scores, self.metric)
        return value

    def cell(self, scores: Scores, signed: bool = False) -> str:
        value = self.value(scores)
        return MISSING if value is None else f"{value:{'+' if signed else ''}z.{self.digits}f}"

    def amount(self, value: float) -> str:
        """A value with its unit, for running text."""
        return f"{value:z.{self.digits}f} {self.unit}".strip()


COLUMNS = (
    Column("psnr", "PSNR", "dB", 2),
    Column("ssim", "SSIM", "", 4),
    Column("lpips", "LPIPS", "", 4),
)
COLUMN_OF = {column.metric: column for column in COLUMNS}
PROXY_COLUMNS = {
    column.metric: column
    for column in (
        Column("depth_rmse", "Depth RMSE", "", 4),
        Column("depth_pearson", "Depth Pearson", "", 4),
        Column("musiq", "MUSIQ", "", 2),
    )
}


def footnotes(*scores: Scores) -> list[str]:
    """Why each null metric is null, each reason once."""
    notes = (
        f"{column.label} is {MISSING}: {row.reasons.get(column.metric, 'not computed')}"
        for column in COLUMNS
        for row in scores
        if column.value(row) is None
    )
    return list(dict.fromkeys(notes))


def distance_notes(distances: Iterable[str]) -> list[str]:
    return [f"Distance ({key}): {DISTANCES[key].lower()}." for key in sorted(set(distances))]


def extrap_views(rule: Rule) -> str:
    """What the extrap arm holds out, as a phrase."""
    what = "stretch of the path" if rule.name == "segment" else "sector"
    return "your own list" if rule.name == "holdout" else f"one {what}, by the {rule.name} rule"


def marked(method: str, marks: Sequence[str]) -> str:
    """A method's name, with what a reader must know before trusting its scores."""
    return f"{method} [{', '.join(marks)}]" if marks else method


def mark_notes(marks: Iterable[str]) -> list[str]:
    return [f"[{mark}]: {MARKS[mark]}" for mark in sorted(set(marks))]


def mixed_note(conditions: Iterable[str]) -> str:
    return f"On request, these may differ: {', '.join(conditions)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """`text` with control codes and a file name's undecodable bytes shown as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
