"""The paragraph that a paper needs: Section 7's four items, and how the scores were computed."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from viewgap.analysis.cell import Cell
from viewgap.analysis.grid import Grid
from viewgap.analysis.grouping import groups
from viewgap.analysis.labels import family, position
from viewgap.protocol.holdout import ARMS
from viewgap.protocol.rules import standard_count
from viewgap.report.formats import counted
from viewgap.spec.metrics import PROFILES

EXTRAP = {
    "paper": "K cameras in a row by azimuth about the mean camera centre",
    "upright": "K cameras in a row by azimuth about the cameras' estimated up direction",
    "heading": "K cameras in a row by viewing direction",
    "segment": "K cameras in a row along the camera path",
    "holdout": "K cameras that were listed by name",
}
ROUNDING = {"nearest": "rounded to 8 bits", "down": "truncated to 8 bits", "none": "not quantised"}
BORDERS = {"zeros": "zero-padded", "mirror": "mirror-padded", "crop": "unpadded"}


def protocol(grid: Grid) -> list[str]:
    def kind(cell: Cell) -> object:
        result = cell.pairs[0].extrap.result
        return family(cell.split), position(cell.split)[1:], result.profile, result.origin

    alike = groups(grid.paired, kind)
    return [
        " ".join([*_scope(cells, len(alike)), _arms(cells), _angles(cells), *_scores(cells)])
        for cells in alike
    ]


def _scope(cells: Sequence[Cell], paragraphs: int) -> list[str]:
    methods, scenes = (_and(getattr(cell.gap, k) for cell in cells) for k in ("method", "scene"))
    return [f"This applies to {methods} on {scenes}."] if paragraphs > 1 else []


def _arms(cells: Sequence[Cell]) -> str:
    rule, splits = cells[0].split.rule, [cell.split for cell in cells]
    sizes = {(len(s.centres), len(s.centres) - len(s.arms.extrap.train)) for s in splits}
    standard = all(count == standard_count(views) for views, count in sizes)
    views, count = min(sizes)
    amount = f"{count} of the N = {views}" if len(sizes) == 1 else "ceil(N/8) of a scene's N"
    interp = "every 8th photo in name order, the standard test"
    if not standard:
        amount = amount if len(sizes) == 1 else f"{count} of a scene's N"
        interp = "photos evenly spaced in name order"
    extrap = EXTRAP.get(rule.name, "K cameras in a row")
    if rule.fold is not None:
        amount, extrap = f"up to {amount}", f"{extrap}, with both arms repeated in folds"
    elif rule.name != "holdout":
        starts = {
            "evenly spaced starts" if position(s) else "a start drawn with seed 42" for s in splits
        }
        extrap += f", from {' or '.join(sorted(starts))}"
    return (
        f"We train each method twice on equally many photos, holding out K = {amount} photos. "
        f"The interpolation arm holds out {interp}. The extrapolation arm holds out {extrap} "
        f"(viewgap's rule '{rule.name}'). The gap is the difference between the arms' mean "
        "per-view scores, signed so that it is positive when extrapolation is worse."
    )


def _angles(cells: Sequence[Cell]) -> str:
    one_each = [alike[0] for alike in groups(cells, lambda cell: (cell.gap.scene, cell.gap.split))]
    interp, extrap = (
        fmean(fmean(view.angle_deg for view in cell.results(arm)[0].views) for cell in one_each)
        for arm in ARMS
    )
    over = f", averaged over {counted(len(one_each), 'split')}" if len(one_each) > 1 else ""
    return (
        "Seen from the mean camera centre, the mean angle from a test view to its nearest training "
        f"view is {interp:.1f}\N{DEGREE SIGN} for interpolation and {extrap:.1f}\N{DEGREE SIGN} "
        f"for extrapolation{over}."
    )


def _scores(cells: Sequence[Cell]) -> list[str]:
    results = [result for cell in cells for arm in ARMS for result in cell.results(arm)]
    name, profile = results[0].profile, PROFILES.get(results[0].profile)
    lines = [f"Scores follow the metric profile '{name}'."]
    if results[0].origin == "reported":
        lines = [f"Scores are as the trainer reported them, taken to follow the profile '{name}'."]
    elif profile is not None:
        parts = [f"renders are {ROUNDING[profile.rounding]}"]
        if any(result.mean.ssim is not None for result in results):
            parts.append(f"SSIM is {BORDERS[profile.ssim_border]}")
        if any(result.lpips for result in results):
            low, high = profile.lpips_range
            parts.append(f"LPIPS uses {profile.lpips_net.upper()} on inputs in [{low:g}, {high:g}]")
        lines = [f"Scores follow the metric profile '{name}': {_and(parts)}."]
    sizes = sorted({size for result in results if result.photos for size in result.photos.sizes})
    if sizes:
        ends = dict.fromkeys(f"{w}\N{MULTIPLICATION SIGN}{h}" for w, h in (sizes[0], sizes[-1]))
        lines.append(f"Photos are scored at {' to '.join(ends)} pixels.")
    if any(result.photos and result.photos.masked_views for result in results):
        lines.append("Photos that have a mask are scored under it.")
    if unsure := [cell.gap.method for cell in cells if "unverified" in cell.gap.marks]:
        lines.append(f"The training views of {_and(unsure)} could not be verified.")
    return lines


def _and(words: Iterable[str]) -> str:
    *most, last = dict.fromkeys(words)
    return f"{', '.join(most)} and {last}" if most else last
