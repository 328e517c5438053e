"""Judging a capture by quick models of it."""

from collections.abc import Sequence
from pathlib import Path

from viewgap.api.inputs import as_colour, as_scene, as_unchecked_scene, checked
from viewgap.api.public import public
from viewgap.results.check import Check, CheckFolder
from viewgap.results.ownership import require_outside
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import MethodSettings, PhotoSettings

MOST_PHOTOS, MOST_CANDIDATES, MOST_SUGGESTIONS = 2_000, 500, 100


@public
def check(
    scene: Scene | str | Path,
    *,
    output: str | Path,
    suggest: int = 5,
    candidates: Scene | str | Path | None = None,
    model: str | Path | None = None,
    max_size: int | None = None,
    steps: int | None = None,
    lens: str = "undistort",
    alpha: str = "transparency",
    background: str | Sequence[float] = "black",
    backend: str = "auto",
    progress: Progress = silent,
) -> Check:
    """Say whether a capture is good enough, where its model will look bad, and where to shoot.

    `candidates` are poses in the scene's frame. Each gets a forecast, and the suggestions are
    chosen among them. `model` is one that you trained on these photos, and the forecasts are then
    for it. They are calibrated for the default `max_size` and `steps`.
    """
    photos = {"lens": lens, "alpha": alpha, "background": as_colour(background)}
    settings = checked(PhotoSettings, max_size=max_size, **photos)
    checked(MethodSettings, steps=steps)
    if not (isinstance(suggest, int) and 0 <= suggest <= MOST_SUGGESTIONS):
        raise ViewgapError(f"--suggest cannot be {suggest!r}. Give 0 to {MOST_SUGGESTIONS}.")
    scene, folder = as_scene(scene), CheckFolder(Path(output))
    given = None if candidates is None else as_unchecked_scene(candidates)
    for each, most in ((scene, MOST_PHOTOS), (given, MOST_CANDIDATES)):
        if each and len(each.views) > most:
            raise ViewgapError(
                f"{each.source} has {len(each.views):,} views, and `check` takes up to {most:,} "
                f"{'photos' if each is scene else 'candidates'}. Give fewer."
            )
    require_outside(folder.path, scene)
    folder.require_ours()

    from viewgap.capture.check.quick import usual_size
    from viewgap.capture.check.run import Asked, run_check

    settings = settings.model_copy(update={"max_size": max_size or usual_size(scene)})
    judged = None if model is None else Path(model)
    return run_check(
        Asked(scene, settings, steps, backend, suggest, given, judged), folder, progress
    )
