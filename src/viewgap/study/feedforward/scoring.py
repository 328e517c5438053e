"""From a case's saved renders to its scores."""

from zipfile import BadZipFile

import numpy as np

from viewgap.evaluation.arm import versions
from viewgap.evaluation.pixels import to_levels
from viewgap.evaluation.scorer import Scorer
from viewgap.methods.renders import ArchivedRenders
from viewgap.protocol.context import distances
from viewgap.results.folder import ResultFolder
from viewgap.spec.errors import ViewgapError
from viewgap.study.feedforward.case import Case
from viewgap.study.feedforward.folder import CaseFolder
from viewgap.study.feedforward.records import CaseScores, ScoringRecord, TargetScores


def scoring_of(scorer: Scorer) -> ScoringRecord:
    return ScoringRecord(
        profile=scorer.asked.profile.name,
        metrics=scorer.asked.metrics,
        lpips=scorer.lpips,
        depth=scorer.proxies.record("depth"),
        musiq=scorer.proxies.record("musiq"),
    )


def scores_of(case: Case, folder: CaseFolder, scorer: Scorer) -> CaseScores:
    """The stored ones, if they were made in this way from these photos."""
    scoring, photos = scoring_of(scorer), case.photos_sha256(case.choice.targets)
    if folder.scores.exists():
        stored = CaseScores.load(folder.scores)
        if (stored.scoring, stored.photos_sha256) == (scoring, photos):
            return stored
    found = _measure(case, folder, scorer)
    scores = CaseScores(
        scoring=scoring,
        photos_sha256=photos,
        interp=tuple(found[name] for name in case.choice.interp),
        extrap=tuple(found[name] for name in case.choice.extrap),
        versions=versions(),
    )
    scores.save(folder.scores)
    return scores


def _measure(case: Case, folder: CaseFolder, scorer: Scorer) -> dict[str, TargetScores]:
    names, found = case.choice.targets, {}
    centres = {name: frame.camera.centre / case.scale for name, frame in case.frames.items()}
    apart = distances(centres, case.choice.context, names)
    try:
        saved = ArchivedRenders(folder.renders).render([case.frames[n].camera for n in names])
        colours = {name: image.numpy() for name, (image, _) in zip(names, saved, strict=True)}
    except (BadZipFile, ValueError, KeyError, EOFError) as error:
        raise ViewgapError(f"{folder.renders} is damaged. Delete it to render it again.") from error
    for name, distance in zip(names, apart, strict=True):
        frame, render = case.frames[name], to_levels(colours[name], scorer.asked.profile.rounding)
        scores = scorer(render, frame.pixels, frame.mask)
        found[name] = TargetScores(**scores.model_dump(), name=name, distance=distance)
        ResultFolder(folder.path).save_view(name, np.rint(render).astype(np.uint8), frame.pixels)
    return found
