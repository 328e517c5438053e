import numpy as np
import pytest
from pydantic import ValidationError

from viewgap.protocol.context import Choice, against_farthest, by_distance, by_sector
from viewgap.protocol.holdout import Holdout, MatchedPair
from viewgap.spec.errors import ViewgapError


def pair(names, interp, extrap):
    def holdout(test):
        return Holdout(train=[name for name in names if name not in test], test=test)

    return MatchedPair(interp=holdout(interp), extrap=holdout(extrap))


@pytest.mark.parametrize("seed", range(10))
def test_choices_agree_with_brute_force(seed):
    names = [f"{i:02}" for i in range(40)]
    centres = dict(zip(names, np.random.default_rng(seed).normal(size=(40, 3)), strict=True))
    arms = pair(names, names[::8], names[6:11])
    pool = [name for name in names if name not in names[::8] + names[6:11]]

    def apart(name, *others):
        return min(np.linalg.norm(centres[name] - centres[other]) for other in others)

    first = pool[np.random.RandomState(seed).randint(len(pool))]
    context = first, max(pool, key=lambda name: apart(name, first))
    assert by_sector(centres, arms, seed) == Choice(
        context=context, interp=names[::8], extrap=names[6:11]
    )
    ranked = sorted(set(names) - set(context), key=lambda name: apart(name, *context))
    assert by_distance(centres, arms, seed) == Choice(
        context=context, interp=sorted(ranked[:5]), extrap=sorted(ranked[-5:])
    )


def test_a_target_that_is_a_context_view_is_dropped_and_the_arms_stay_matched():
    centres = {name: np.array([x, 0.0, 0]) for x, name in enumerate("abcdefgh")}
    choice = against_farthest(centres, ("c", "f"), ["d", "f", "e"])
    assert (choice.interp, choice.extrap, choice.dropped) == (("d", "e"), ("a", "h"), ("f",))
    with pytest.raises(ValidationError, match="both a context view and a target"):
        Choice(context=("a", "b"), interp=("b",), extrap=("c",))


def test_too_few_views_are_refused():
    centres = {name: np.array([x, 0.0, 0]) for x, name in enumerate("abcde")}
    with pytest.raises(ViewgapError, match="both arms train on, and there are 1"):
        by_sector(centres, pair("abcde", ["a", "b"], ["c", "d"]), 0)
    with pytest.raises(ViewgapError, match="5 views are too few"):
        by_distance(centres, pair("abcde", ["a", "b"], ["b", "c"]), 0)
