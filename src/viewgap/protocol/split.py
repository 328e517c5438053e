"""Making a scene's matched split, and recognising the scene that a stored split belongs to."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from viewgap.protocol.frame import Poses
from viewgap.protocol.holdout import Holdout, MatchedPair, Rule, SceneIdentity, Split
from viewgap.protocol.name_list import read_name_list
from viewgap.protocol.rules import PERIOD, RULES, evenly_spread, standard_count, vertical_axis
from viewgap.scene.model import Scene
from viewgap.scene.names import NameIndex, listing
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)

MIN_VIEWS = PERIOD
MIN_TRAINING_VIEWS = 2
_CENTRE_TOLERANCE = 1e-3
"""As a share of the cameras' radius: above any rounding, below a new run of SfM."""


def make_split(scene: Scene, rule: str = "paper", holdout: Path | None = None) -> Split:
    """Both arms. The extrap arm follows `rule`, or is the list of names in the file `holdout`."""
    if rule not in RULES:
        raise ViewgapError(f"There is no rule {rule!r}. Choose from: {', '.join(RULES)}.")
    names = scene.names
    if len(names) < MIN_VIEWS:
        raise ViewgapError(
            f"{scene.source} has too few views to split: {len(names)}, and it takes at least "
            f"{MIN_VIEWS}. Register more photos."
        )
    poses = Poses.of(scene)
    if holdout is None:
        try:
            positions, record = RULES[rule](poses, standard_count(len(names)))
        except ViewgapError as error:
            raise ViewgapError(f"{scene.source}: {error}") from error
        extrap = {names[i] for i in positions}
    else:
        extrap = read_name_list(Path(holdout), scene)
        record = Rule(name="holdout", axis=vertical_axis(poses))
        if len(names) - len(extrap) < MIN_TRAINING_VIEWS:
            raise ViewgapError(
                f"{holdout} holds out {len(extrap)} of {len(names)} views, which leaves too few to "
                f"train on. Leave at least {MIN_TRAINING_VIEWS}."
            )
    _warn_of_number_order(names)
    interp = {names[i] for i in evenly_spread(len(names), len(extrap))}
    return _split(scene, poses, record, interp, extrap)


def fit_split(split: Split, scene: Scene) -> Split:
    """The split in this scene's own view names. Raises if it was made for another scene."""
    own = _own_names(split, scene)
    poses = Poses.of(scene)
    stored = {own[name]: centre for name, centre in split.centres.items()}
    with np.errstate(over="ignore"):
        moved = np.linalg.norm(np.array([stored[n] for n in poses.names]) - poses.centres, axis=1)
    limit = _CENTRE_TOLERANCE * poses.radius + 1e-9 * np.abs(poses.centres).max()
    if far := [name for name, by in zip(poses.names, moved, strict=True) if by > limit]:
        cause = f"the names match, but {len(far):,} cameras are elsewhere ({listing(far, 3)})"
        raise _another_scene(split, scene, cause)
    if all(name == own_name for name, own_name in own.items()):
        return split
    interp, extrap = ({own[n] for n in arm.test} for arm in (split.arms.interp, split.arms.extrap))
    return _split(scene, poses, split.rule, interp, extrap)


def _split(scene: Scene, poses: Poses, rule: Rule, interp: set[str], extrap: set[str]) -> Split:
    return Split(
        scene=SceneIdentity(name=scene.name, fingerprint=_fingerprint(poses)),
        rule=rule,
        arms=MatchedPair(interp=_arm(poses.names, interp), extrap=_arm(poses.names, extrap)),
        centres=dict(zip(poses.names, poses.centres.tolist(), strict=True)),
    )


def _arm(names: Iterable[str], test: set[str]) -> Holdout:
    return Holdout(train=tuple(n for n in names if n not in test), test=tuple(sorted(test)))


def _fingerprint(poses: Poses) -> str:
    # Rounded, so that the last bits of arithmetic on another machine do not change it.
    centres = poses.centres.round(5) + 0.0
    return hashlib.sha256(json.dumps([poses.names, centres.tolist()]).encode()).hexdigest()


def _own_names(split: Split, scene: Scene) -> dict[str, str]:
    """The scene's name for each view of the split."""
    index = NameIndex(scene.names)
    own = {name: found[0] for name in split.centres if len(found := index.matches(name)) == 1}
    causes = []
    if missing := [name for name in split.centres if name not in own]:
        causes.append(f"the scene is missing {listing(missing)}")
    if extra := sorted(set(scene.names) - set(own.values())):
        causes.append(f"the split is missing {listing(extra)}")
    if not causes and len(own) != len(scene.views):
        causes.append(f"it has {len(own):,} views and the scene has {len(scene.views):,}")
    if causes:
        raise _another_scene(split, scene, "; ".join(causes))
    return own


def _another_scene(split: Split, scene: Scene, cause: str) -> ViewgapError:
    return ViewgapError(
        f"The split was made for another scene ({split.scene.name!r}) than {scene.source}: "
        f"{cause}. Give the scene it was made for, or make a new split with `viewgap split`."
    )


def _warn_of_number_order(names: Sequence[str]) -> None:
    def by_number(name: str) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]

    for plain, natural in zip(names, sorted(names, key=by_number), strict=True):
        if plain != natural:
            log.warning(
                "Views are sorted as plain strings, as trainers sort them, which puts %r before "
                "%r. Pad the numbers with zeros to spread the interp arm in capture order.",
                *(plain, natural),
            )
            return
