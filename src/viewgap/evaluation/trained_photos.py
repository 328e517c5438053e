"""Whether a model is scored on the photos that it was trained on. It renders at any size."""

import logging
import re
from math import prod

from viewgap.evaluation.arm import Target
from viewgap.evaluation.trail import Trail

log = logging.getLogger(__name__)

WIDEST = 1600
"""What the 3DGS family shrinks wider photos to, unless it is given a resolution."""


def warn_of_other_photos(trail: Trail, target: Target) -> None:
    how = _as_viewgap(trail, target) if trail.own else _as_trainer(trail, target)
    if how:
        camera = target.photos.camera(target.holdout.test[0])
        log.warning(
            "The model was trained with %s, and is scored on %s at %dx%d. Unless these are the "
            "same photos, choose the trainer's with --images, --max-size or --lens: others can "
            "cost several dB.",
            *(how, target.photos.folder, camera.width, camera.height),
        )


def _as_viewgap(trail: Trail, target: Target) -> str:
    if trail.own is None or (then := trail.own.photos) is None:
        return ""
    photos = target.photos
    options = {
        "--images": (then.folder, photos.folder),
        "--max-size": (then.max_size or "unset", photos.settings.max_size or "unset"),
        "--lens": (then.lens, photos.settings.lens),
    }
    return " ".join(f"{flag} {was}" for flag, (was, now) in options.items() if was != now)


def _as_trainer(trail: Trail, target: Target) -> str:
    """Trainers record how much they shrank the photos, and not to what size."""
    settings, photos = trail.run.settings if trail.run else {}, target.photos
    width = photos.camera(target.holdout.test[0]).width
    resolution, gsplat = settings.get("resolution"), settings.get("data_factor")
    if resolution == -1 and width > WIDEST:
        return f"photos shrunk to {WIDEST} pixels wide, for want of -r"
    if isinstance(resolution, int) and resolution > 64:
        return "" if resolution == width else f"-r {resolution}"
    factors = {
        f"-i {settings.get('images')}": _factor(settings.get("images")),
        f"-r {resolution}": resolution,
        f"--data_factor {gsplat}": gsplat,
    }
    shrunk = {flag: n for flag, n in factors.items() if isinstance(n, int) and n > 1}
    # A size that the user chose is taken to be meant.
    same = photos.settings.max_size or prod(shrunk.values()) == _factor(photos.folder)
    return "" if same else " ".join(shrunk)


def _factor(folder: object) -> int:
    match = re.search(r"_([0-9]{1,2})/?$", str(folder))
    return int(match[1]) if match else 1
