"""The gap between the two arms of a matched pair. A positive gap means that extrap is worse."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from viewgap.analysis.conditions import PHOTOS, conditions_of, difference
from viewgap.analysis.labels import split_label
from viewgap.analysis.statistics import mean
from viewgap.results.records import Result, Scores
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.settings import METRICS, PROXY_SCORES, Score

SCORES: tuple[Score, ...] = (*METRICS, *PROXY_SCORES)
LOWER_IS_BETTER: frozenset[Score] = frozenset({"lpips", "depth_rmse"})

Mark = Literal["reported", "unverified"]


class Gap(Record):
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


def gap_of(interp: Result, extrap: Result) -> Gap:
    """The gap between two results, which must differ in nothing but their arm."""
    if (interp.arm, extrap.arm) != ("interp", "extrap"):
        raise ViewgapError(
            f"A gap needs an interp result and then an extrap result, not {interp.arm} and "
            f"{extrap.arm}. Give one result of each arm."
        )
    if cause := mismatch(interp, extrap):
        raise ViewgapError(
            f"The two results for {extrap.split.scene.name} {cause}, so they have no gap. "
            "Make both arms the same way, from one split file."
        )
    return Gap(
        scene=interp.split.scene.name,
        method=interp.method.name,
        split=split_label(extrap.split),
        marks=marks_of([interp, extrap]),
        seeds=(extrap.method.seed,),
        interp=interp.mean,
        extrap=extrap.mean,
        gap=score_gap(interp.mean, extrap.mean),
    )


def mismatch(interp: Result, extrap: Result, mixed: Collection[str] = ()) -> str | None:
    """Why two arms have no gap, if they have none. One interp arm suits any sector of its size."""
    a, b = interp.split, extrap.split
    if extrap.selection is not None:
        return "differ in their number of training views, since extrap had some added"
    if (a.scene.fingerprint, a.arms.interp) != (b.scene.fingerprint, b.arms.interp):
        return "were made under different splits"
    if interp.method.name != extrap.method.name:
        names = f"{interp.method.name} for interp, {extrap.method.name} for extrap"
        return f"differ in method ({names})"
    if cause := difference(conditions_of(interp, mixed), conditions_of(extrap, mixed)):
        return f"differ in {cause}"
    return _photo_mismatch(interp, extrap) if set(PHOTOS).isdisjoint(mixed) else None


def _photo_mismatch(interp: Result, extrap: Result) -> str | None:
    a, b = interp.photos, extrap.photos
    if a is None or b is None:
        return None
    # A capture may mix sizes and masks, but a view that both arms hold out is one photo.
    if {view.name for view in interp.views} & {view.name for view in extrap.views}:
        if set(a.sizes).isdisjoint(b.sizes):
            return f"differ in photo size ({a.sizes[0]} for interp, {b.sizes[0]} for extrap)"
        if {a.masked_views / len(interp.views), b.masked_views / len(extrap.views)} == {0, 1}:
            return "differ in masks (only one arm was scored under them)"
    if len({a.capture_sha256, b.capture_sha256} - {None}) > 1:
        return "differ in pixels (the scene's photo or mask files were not the same for both)"
    return None


def marks_of(results: Iterable[Result]) -> tuple[Mark, ...]:
    marks: set[Mark] = set()
    for result in results:
        if result.origin == "reported":
            marks.add("reported")
        if not result.holdout_verified:
            marks.add("unverified")
    return tuple(sorted(marks))


def score_gap(interp: Scores, extrap: Scores) -> Scores:
    """How much worse `extrap` is in each metric: null, with the reason, where either is null."""
    gaps: dict[str, float | None] = {}
    reasons: dict[Score, str] = {}
    for metric in SCORES:
        a, b = getattr(interp, metric), getattr(extrap, metric)
        gaps[metric] = _minus(b, a) if metric in LOWER_IS_BETTER else _minus(a, b)
        asked = metric in (*METRICS, *interp.reasons, *extrap.reasons) or (a, b) != (None, None)
        if gaps[metric] is None and asked:
            reasons[metric] = _reason(metric, interp, extrap)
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
        **{metric: mean(getattr(each, metric) for each in scores) for metric in SCORES},
        psnr_by_sh_degree=tuple(map(mean, zip(*curves, strict=True))) if alike else (),
        reasons={metric: why for each in scores for metric, why in each.reasons.items()},
    )


def _minus(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else a - b


def _reason(metric: Score, interp: Scores, extrap: Scores) -> str:
    """Why a gap is null. It names the arms unless they are null for one reason."""
    reasons = {
        arm: scores.reasons.get(metric, "not computed")
        for arm, scores in (("interp", interp), ("extrap", extrap))
        if getattr(scores, metric) is None
    }
    if reasons.get("interp") == reasons.get("extrap"):
        return reasons["interp"]
    return "; ".join(f"{arm}: {reason}" for arm, reason in reasons.items())
