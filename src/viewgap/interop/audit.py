"""Whether a run kept to its holdout, and how far its test views are from its training views."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from viewgap.interop.evidence import Evidence, NoEvidenceError
from viewgap.interop.matching import Places, identify
from viewgap.protocol.angles import nearest_deg
from viewgap.protocol.frame import unit
from viewgap.protocol.holdout import ARMS, ArmName, Split
from viewgap.results.arm import Arm
from viewgap.scene.model import Floats, Scene
from viewgap.scene.names import SPARE, listing
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Document, Record

if TYPE_CHECKING:
    from viewgap.interop.trainers.base import TrainerRun

Verdict = Literal["honoured", "leaked", "swapped", "no-holdout", "different", "unverifiable"]

_COPYING_S = 600
"""A model may seem this much older than its run just from the order in which they were copied."""


class HeldOutView(Record):
    name: str
    angle_deg: float
    """To the nearest view that was trained on, seen from the mean camera centre."""
    leaked: bool


class RunAudit(Document):
    format: Literal["viewgap.run-audit"] = "viewgap.run-audit"
    trainer: str
    folder: str
    arm: ArmName | None
    """The arm that it was judged as. Without a split, it is judged by its own holdout."""
    verdict: Verdict
    explanation: str
    evidence: str | None = None
    train: tuple[str, ...] = ()
    """The views that it is known to have trained on."""
    test: tuple[HeldOutView, ...] = ()
    mean_angle_deg: float | None = None


class _Finding(Record):
    arm: ArmName | None
    verdict: Verdict
    explanation: str
    train: tuple[str, ...] = ()
    test: tuple[HeldOutView, ...] = ()


def audit_run(
    run: TrainerRun,
    scene: Scene | None = None,
    split: Split | None = None,
    arm: Arm | ArmName | None = None,
    has_trained: bool = False,
) -> RunAudit:
    """Judge a run as one arm of a split: by default, the arm that it is nearest to.

    The split is in the scene's own names. Without the scene, its camera centres stand in.
    `has_trained` is for a caller that holds some of its output.
    """
    source, name = None, arm.name if isinstance(arm, Arm) else arm
    try:
        evidence = evidence_of(run)
        source = evidence.source
        found = _on_its_own(evidence) if split is None else _as_arm(evidence, scene, split, arm)
        trusted = found.verdict in ("honoured", "different")
        if trusted and run.model and run.began and (why := left_from_earlier(run.model, run.began)):
            raise NoEvidenceError(why)
        # A record that was shared alone is no run's whole folder, so what it lacks shows nothing.
        if not (has_trained or run.has_trained or run.presumed):
            found = _only_begun(found)
    except NoEvidenceError as reason:
        found = _Finding(arm=name, verdict="unverifiable", explanation=str(reason))
    angles = [view.angle_deg for view in found.test]
    return RunAudit(
        trainer=run.trainer,
        folder=str(run.folder),
        evidence=source,
        mean_angle_deg=sum(angles) / len(angles) if angles else None,
        **dict(found),
    )


def _only_begun(found: _Finding) -> _Finding:
    """What it was set up to do still shows a leak, and early."""
    doubt = (
        "It left no model, checkpoint or render: it may still be running, or have stopped before "
        "its first step."
    )
    if found.verdict != "honoured" or found.arm is None:
        return found.model_copy(update={"explanation": f"{found.explanation} {doubt}"})
    why = f"It was given the {found.arm} arm's {len(found.train):,} training views. {doubt}"
    return found.model_copy(update={"verdict": "unverifiable", "explanation": why})


def evidence_of(run: TrainerRun) -> Evidence:
    """Raises `NoEvidenceError`, whatever is wrong with its files."""
    try:
        evidence = run.evidence()
    except (ViewgapError, OSError, ValueError) as error:
        raise NoEvidenceError(f"Its record of its views cannot be read: {error}") from error
    if not evidence.train:
        raise NoEvidenceError(f"No training view is named in {evidence.source}.")
    return evidence


def left_from_earlier(file: Path, began: Path) -> str | None:
    """Training again into one folder replaces its records at once, but its output only later."""
    if file.lstat().st_mtime >= began.stat().st_mtime - _COPYING_S:
        return None
    return (
        f"{file} is older than {began.name}, so it may be left from an earlier run in that folder."
    )


def _as_arm(
    evidence: Evidence, scene: Scene | None, split: Split, given: Arm | ArmName | None
) -> _Finding:
    places = Places.of(scene, split)
    names = identify(evidence.train, places)
    trained = {name for name in names if name is not None}
    given = given or min(ARMS, key=lambda arm: len(trained ^ set(split.arms[arm].train)))
    judged = given if isinstance(given, Arm) else Arm(split, given)
    arm, holdout, other = judged.name, judged.holdout, judged.other.name
    leaked = sorted(trained.intersection(holdout.test))
    strangers = [view.name for view, name in zip(evidence.train, names, strict=True) if not name]
    count = f"{len(leaked):,} of the {arm} arm's {len(holdout.test):,} test views"
    verdict: Verdict
    if len(trained) == len(places.names):
        verdict = "no-holdout"
        why = f"It trained on all {len(trained):,} views. Was --eval, or its like, forgotten?"
    elif leaked and trained == set(split.arms[other].train):
        verdict, why = "swapped", f"It is the {other} arm's run, and trained on {count}."
    elif leaked:
        verdict, why = "leaked", f"It trained on {count}: {listing(leaked)}."
    elif strangers:
        raise NoEvidenceError(
            f"{len(strangers):,} of its {len(names):,} training cameras match no single view of "
            f"{split.scene.name!r} by pose: {listing(strangers, 3)}. It may have been trained on "
            "another scene, or on other poses of this one."
        )
    elif missing := sorted(set(holdout.train) - trained):
        verdict = "different"
        why = (
            f"It trained on no test view of the {arm} arm, but left out {len(missing):,} of its "
            f"{len(holdout.train):,} training views: {listing(missing)}."
        )
        if any(not view.name.startswith(SPARE) for view in evidence.test):
            why += " It held out views of its own: a filtered export needs no --eval or its like."
    elif extra := sorted(trained.intersection(holdout.withheld)):
        verdict = "different"
        why = (
            f"It trained on no test view of the {arm} arm, but on {listing(extra)}, which the "
            "split withholds so that both arms train on equally many."
        )
    else:
        verdict = "honoured"
        why = f"It trained on exactly the {arm} arm's {len(trained):,} training views."
    test = _test_views(dict(zip(places.names, places.centres, strict=True)), trained, holdout.test)
    return _Finding(arm=arm, verdict=verdict, explanation=why, train=sorted(trained), test=test)


def _on_its_own(evidence: Evidence) -> _Finding:
    # Blender scenes use one name for a training view and another, test view.
    trained = {view.name: view.camera.centre for view in evidence.train}
    centres, held = dict(trained), []
    for view in evidence.test:
        if view.name.startswith(SPARE):
            continue
        clash = view.name in trained and not np.allclose(trained[view.name], view.camera.centre)
        held.append(f"test/{view.name}" if clash else view.name)
        centres[held[-1]] = view.camera.centre
    leaked = sorted(trained.keys() & held)
    verdict: Verdict
    if not held:
        verdict = "no-holdout"
        why = (
            f"It trained on all {len(trained):,} views that it was given. If others were kept "
            "from it, name them with --split."
        )
    elif leaked:
        verdict, why = "leaked", f"It trained on {len(leaked):,} of its own test views."
    else:
        verdict = "honoured"
        share = f"{len(held):,} of {len(centres):,} views"
        why = f"It kept its own holdout of {share}{_rule(centres, held)}."
    test = _test_views(centres, trained, held)
    return _Finding(arm=None, verdict=verdict, explanation=why, train=sorted(trained), test=test)


def _rule(names: Collection[str], held: Collection[str]) -> str:
    order, test = sorted(names), sorted(held)
    period = order.index(test[1]) if len(test) > 1 else 0
    return f", one in every {period} by name" if period and order[::period] == test else ""


def _test_views(
    centres: Mapping[str, Floats], trained: Collection[str], test: Sequence[str]
) -> tuple[HeldOutView, ...]:
    if not test:
        return ()
    row = {name: i for i, name in enumerate(centres)}
    test_rows, train_rows = (np.array([row[name] for name in names]) for names in (test, trained))
    places = np.array(list(centres.values()))
    angles = nearest_deg(unit(places - places.mean(axis=0)), test_rows, train_rows)
    return tuple(
        HeldOutView(name=name, angle_deg=angle, leaked=name in trained)
        for name, angle in zip(test, angles.tolist(), strict=True)
    )
