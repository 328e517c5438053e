"""The same test at evenly spaced azimuths (the paper's Section 5.1). All share one interp arm."""

import logging
from collections.abc import Sequence

import numpy as np

from viewgap.protocol.holdout import Rule, Split
from viewgap.protocol.rules import Lineup
from viewgap.protocol.split import checked_count, line_up, split_at
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)

SECTORS = 8
_ROUNDING_DEG = 1e-6


def sector_splits(
    scene: Scene,
    sectors: int = SECTORS,
    rule: str = "paper",
    count: int | None = None,
    only: Sequence[int] = (),
) -> list[Split]:
    """Sector i starts i / `sectors` of the way round. Repeats would hide spread, so they go."""
    lineup, count = line_up(scene, rule), checked_count(scene, count)
    records = _sector_rules(lineup, rule, sectors, count)
    records = [records[i] for i in sorted(set(only))] or records
    distinct: dict[int | None, Rule] = {}
    for record in records:
        distinct.setdefault(record.start, record)
    if len(distinct) < len(records):
        log.warning(
            "%s has only %d distinct sectors of %d, since some start where it has no cameras.",
            *(scene.name, len(distinct), len(records)),
        )
    return [split_at(scene, lineup, record, count) for record in distinct.values()]


def _sector_rules(lineup: Lineup, rule: str, sectors: int, count: int) -> list[Rule]:
    views = len(lineup.rows)
    if not 1 <= sectors <= views:
        raise ViewgapError(f"{views} views cannot make {sectors} sectors. Give 1 to {views}.")
    if lineup.turns_deg is None:
        starts = np.arange(sectors) * (views - count) // max(sectors - 1, 1)
    else:
        edges = np.arange(sectors) * 360 / sectors - _ROUNDING_DEG
        starts = np.searchsorted(lineup.turns_deg, edges) % views
    return [
        Rule(name=rule, axis=lineup.axis, start=start, sector=(i, sectors))
        for i, start in enumerate(starts.tolist())
    ]
