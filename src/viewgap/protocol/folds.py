"""Eight splits that between them score every view exactly once in each arm.

interp divides the views by position mod 8, and extrap by rank, cut at floor(i N / 8). A part has K
or K - 1 views. A short one withholds one more, unscored, so that all sixteen train on N - K.
"""

from viewgap.protocol.holdout import Holdout, Rule, Split
from viewgap.protocol.rules import PERIOD, Lineup, standard_count
from viewgap.protocol.split import holdout_of, line_up, split_of
from viewgap.scene.model import Scene

FOLDS = PERIOD


def fold_splits(scene: Scene, rule: str = "paper") -> list[Split]:
    lineup, views = line_up(scene, rule), len(scene.views)
    cuts = [fold * views // FOLDS for fold in range(FOLDS + 1)]
    return [
        split_of(
            scene,
            Rule(name=rule, axis=lineup.axis, start=cuts[fold], fold=fold),
            _interp(scene, fold),
            _extrap(scene, lineup, cuts[fold], cuts[fold + 1]),
        )
        for fold in range(FOLDS)
    ]


def _interp(scene: Scene, fold: int) -> Holdout:
    views = len(scene.views)
    test = range(fold, views, PERIOD)
    # Midway between the middle two test views, where it takes no neighbour from either.
    midway = (test[(len(test) - 1) // 2] + PERIOD // 2) % views
    return holdout_of(scene, test, [midway] if len(test) < standard_count(views) else [])


def _extrap(scene: Scene, lineup: Lineup, start: int, stop: int) -> Holdout:
    rows = lineup.take(start, standard_count(len(scene.views))).tolist()
    return holdout_of(scene, rows[: stop - start], rows[stop - start :])
