"""The per-view scores that a 3DGS-family `metrics.py` wrote, taken at their word."""

import logging
import re
from math import isfinite
from pathlib import Path

from pydantic import StrictFloat, TypeAdapter, ValidationError

from viewgap.evaluation.arm import points_record, versions, view_scores
from viewgap.evaluation.renders.naming import name_files
from viewgap.evaluation.scorer import NOT_ASKED, Scoring, mean_scores, scores_of
from viewgap.evaluation.trail import Trail
from viewgap.protocol.angles import held_out_angles
from viewgap.protocol.holdout import Arm, Split
from viewgap.results.records import Environment, Result
from viewgap.scene.model import Scene
from viewgap.scene.reading import read_json
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import PROXIES, asked_proxies
from viewgap.spec.settings import METRICS, Score

log = logging.getLogger(__name__)

Table = dict[str, dict[str, StrictFloat]]
"""By metric, then by file."""


def import_scores(
    path: Path, trail: Trail, scene: Scene, split: Split, arm: Arm, asked: Scoring, name: str | None
) -> Result:
    step, table = _last_table(path)
    listed = sorted({file for metric in METRICS for file in table.get(metric, ())})
    naming = name_files(path, listed, split, arm)
    angles = held_out_angles(scene, split.arms[arm])

    proxies = [score for name in asked_proxies(asked.metrics) for score in PROXIES[name].scores]
    scores: tuple[Score, ...] = (*METRICS, *proxies)

    def value(metric: Score, file: str) -> float | str:
        if metric in proxies:
            return f"it needs the renders, and {path.name} holds only scores"
        if metric not in asked.metrics:
            return NOT_ASKED
        number = table.get(metric, {}).get(file)
        if number is None:
            return f"{path.name} does not give it"
        return number if isfinite(number) else f"{path.name} gives {number}"

    views = tuple(
        view_scores(view, scores_of({metric: value(metric, file) for metric in scores}), angles, i)
        for i, (view, file) in enumerate(naming.files.items())
    )
    order = " Its numbers are taken to follow the order of the views." if naming.by_rank else ""
    log.warning("These scores are as %s reports them, and were not measured.%s", path, order)
    source = trail.source(path).model_copy(update={"files": naming.files})
    return Result(
        arm=arm,
        mean=mean_scores(views),
        views=views,
        method=trail.record(name, source, step),
        profile=asked.profile.name,
        metrics=asked.metrics,
        sh_degree=None,
        conventions=None,
        photos=None,
        points=points_record(scene, split.arms[arm], trail.points) if trail.points else None,
        origin="reported",
        holdout_verified=trail.verified,
        environment=Environment(backend=None, device="cpu", versions=versions()),
        split=split,
    )


def _last_table(path: Path) -> tuple[str, Table]:
    """The last step's key, such as "ours_30000", and its scores."""
    wrong = ViewgapError(
        f"{path} does not hold a score for each view. Give the per_view.json that metrics.py "
        "writes beside results.json; it is empty unless the trainer was run with --eval."
    )
    try:
        steps = TypeAdapter(dict[str, Table]).validate_python(read_json(path))
    except ValidationError as error:
        raise wrong from error
    if len(steps) > 1 and not all(re.fullmatch(r"ours_[0-9]{1,9}", key) for key in steps):
        raise ViewgapError(f"{path} holds several methods: {', '.join(steps)}. Keep one of them.")
    last = max(steps, key=lambda key: (len(key), key), default="")
    table = {metric.lower(): values for metric, values in steps.get(last, {}).items()}
    if not any(table.get(metric) for metric in METRICS):
        raise wrong
    return last, table
