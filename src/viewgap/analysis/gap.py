"""The gap between the two arms of a matched pair. A positive gap means that extrap is worse."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from viewgap.analysis.statistics import mean
from viewgap.metrics.table import METRICS
from viewgap.results.records import Result, Scores
from viewgap.spec.display import Displayed
from viewgap.spec.files import Record

COPY = "copy"
Mark = Literal["failed", "reported", "unverified"]


class Gap(Displayed, Record):
    """One method on one split of a scene: each arm's mean scores, and how much worse extrap is."""

    scene: str
    method: str
    split: str = "paper"
    marks: tuple[Mark, ...] = ()
    seeds: tuple[int | None, ...] = (None,)
    """One for each pair of models that the scores are the mean of."""
    interp: Scores
    extrap: Scores
    gap: Scores

    def _headline(self) -> str:
        gaps = ", ".join(f"{label} {value}" for label, value in self.gap.printed().items())
        marks = "".join(f", {mark}" for mark in self.marks)
        return f"of {self.method} on {self.scene!r}{marks}: {gaps}"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        return gap_rows([self])


def gap_rows(gaps: Iterable[Gap]) -> Iterator[tuple[object, ...]]:
    yield "Scene", "Method", "Split", "Metric", "interp", "extrap", "Gap"
    for row in gaps:
        subject = row.scene, ", ".join([row.method, *row.marks]), row.split
        interp, extrap = row.interp.printed(), row.extrap.printed()
        for label, gap in row.gap.printed().items():
            yield *subject, label, interp[label], extrap[label], gap


def marks_of(results: Iterable[Result]) -> tuple[Mark, ...]:
    marks: set[Mark] = set()
    for result in results:
        if result.training_failed:
            marks.add("failed")
        if result.origin == "reported":
            marks.add("reported")
        if not result.holdout_verified:
            marks.add("unverified")
    return tuple(sorted(marks))


def score_gap(interp: Scores, extrap: Scores) -> Scores:
    """How much worse `extrap` is in each metric: null, with the reason, where either is null."""
    gaps: dict[str, float | None] = {}
    reasons: dict[str, str] = {}
    for name, metric in METRICS.items():
        a, b = interp[metric], extrap[metric]
        gaps[name] = _minus(a, b) if metric.higher_is_better else _minus(b, a)
        asked = metric.default or name in interp.reasons | extrap.reasons or (a, b) != (None, None)
        if gaps[name] is None and asked:
            reasons[name] = _reason(name, interp, extrap)
    by_degree = zip(interp.psnr_by_sh_degree, extrap.psnr_by_sh_degree, strict=False)
    return Scores(
        **gaps,
        psnr_by_sh_degree=tuple(_minus(a, b) for a, b in by_degree),
        reasons=reasons,
    )


def mean_of(scores: Sequence[Scores]) -> Scores:
    """Null, with the reason, in each metric that any of them lacks."""
    curves = [each.psnr_by_sh_degree for each in scores]
    alike = len({len(curve) for curve in curves}) == 1
    return Scores(
        **{metric: mean(getattr(each, metric) for each in scores) for metric in METRICS},
        psnr_by_sh_degree=tuple(map(mean, zip(*curves, strict=True))) if alike else (),
        reasons={metric: why for each in scores for metric, why in each.reasons.items()},
    )


def arm_means(interps: Sequence[Scores], extraps: Sequence[Scores]) -> dict[str, Any]:
    """The fields `interp`, `extrap` and `gap` of a finding."""
    interp, extrap = mean_of(interps), mean_of(extraps)
    return {"interp": interp, "extrap": extrap, "gap": score_gap(interp, extrap)}


def _minus(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else a - b


def _reason(metric: str, interp: Scores, extrap: Scores) -> str:
    """Why a gap is null. It names the arms unless they are null for one reason."""
    reasons = {
        arm: scores.reasons.get(metric, "not computed")
        for arm, scores in (("interp", interp), ("extrap", extrap))
        if getattr(scores, metric) is None
    }
    if reasons.get("interp") == reasons.get("extrap"):
        return reasons["interp"]
    return "; ".join(f"{arm}: {reason}" for arm, reason in reasons.items())
