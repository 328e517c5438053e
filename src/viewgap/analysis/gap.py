"""The gap between the two arms of a matched pair. A positive gap means that extrap is worse."""

from collections.abc import Iterator

from viewgap.results.records import Result, Scores
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.settings import METRICS, Metric, PhotoSettings

LOWER_IS_BETTER: frozenset[Metric] = frozenset({"lpips"})


class Gap(Record):
    """One method on one scene: each arm's mean scores, and how much worse extrap is."""

    scene: str
    method: str
    interp: Scores
    extrap: Scores
    gap: Scores


def gap_of(interp: Result, extrap: Result) -> Gap:
    """The gap between two results, which must differ in nothing but their arm."""
    _check_pair(interp, extrap)
    return Gap(
        scene=interp.split.scene.name,
        method=interp.method.name,
        interp=interp.mean,
        extrap=extrap.mean,
        gap=score_gap(interp.mean, extrap.mean),
    )


def score_gap(interp: Scores, extrap: Scores) -> Scores:
    """How much worse `extrap` is in each metric: null, with the reason, where either is null."""
    gaps: dict[Metric, float | None] = {}
    reasons: dict[Metric, str] = {}
    for metric in METRICS:
        a, b = getattr(interp, metric), getattr(extrap, metric)
        gaps[metric] = _minus(b, a) if metric in LOWER_IS_BETTER else _minus(a, b)
        if gaps[metric] is None:
            reasons[metric] = _reason(metric, interp, extrap)
    by_degree = zip(interp.psnr_by_sh_degree, extrap.psnr_by_sh_degree, strict=False)
    return Scores(
        psnr=gaps["psnr"],
        ssim=gaps["ssim"],
        lpips=gaps["lpips"],
        psnr_by_sh_degree=tuple(_minus(a, b) for a, b in by_degree),
        reasons=reasons,
    )


def _minus(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else a - b


def _reason(metric: Metric, interp: Scores, extrap: Scores) -> str:
    """Why a gap is null. It names the arms unless they are null for one reason."""
    reasons = {
        arm: scores.reasons.get(metric, "not computed")
        for arm, scores in (("interp", interp), ("extrap", extrap))
        if getattr(scores, metric) is None
    }
    if reasons.get("interp") == reasons.get("extrap"):
        return reasons["interp"]
    return "; ".join(f"{arm}: {reason}" for arm, reason in reasons.items())


def _check_pair(interp: Result, extrap: Result) -> None:
    if (interp.arm, extrap.arm) != ("interp", "extrap"):
        raise ViewgapError(
            f"A gap needs an interp result and then an extrap result, not {interp.arm} and "
            f"{extrap.arm}. Give one result of each arm."
        )
    if (interp.split.scene.fingerprint, interp.split.arms) != (
        extrap.split.scene.fingerprint,
        extrap.split.arms,
    ):
        raise ViewgapError(
            f"The interp result ({interp.split.scene.name}) and the extrap result "
            f"({extrap.split.scene.name}) were made under different splits, so they have no gap. "
            "Make both arms from one split file."
        )
    for what, a, b in _conditions(interp, extrap):
        if a != b:
            raise ViewgapError(
                f"The two results for {interp.split.scene.name} differ in {what} ({a} for interp, "
                f"{b} for extrap), so they have no gap. Make both arms the same way."
            )


def _conditions(a: Result, b: Result) -> Iterator[tuple[str, object, object]]:
    """Everything that two arms must share besides their split: its name, and each one's value."""
    yield "photo folder", a.photos.folder, b.photos.folder
    for field in PhotoSettings.model_fields:
        yield f"the photo setting {field}", getattr(a.photos, field), getattr(b.photos, field)
    # A capture may mix sizes, but a view that both arms hold out has one size.
    shares_views = set(a.split.arms.interp.test) & set(a.split.arms.extrap.test)
    if shares_views and set(a.photos.sizes).isdisjoint(b.photos.sizes):
        yield "photo size", a.photos.sizes[0], b.photos.sizes[0]
    yield "metric profile", a.profile, b.profile
    if a.lpips and b.lpips:
        yield "LPIPS network", a.lpips, b.lpips
    yield "method", a.method.name, b.method.name
    for key in sorted(a.method.settings.keys() | b.method.settings.keys()):
        yield f"the method setting {key}", a.method.settings.get(key), b.method.settings.get(key)
    yield "SH degree", a.sh_degree, b.sh_degree
    yield "render conventions", a.conventions, b.conventions
