"""Holding the names that files were given against what the pictures show."""

from collections.abc import Callable
from functools import cache
from statistics import fmean

import cv2
import numpy as np
from numpy.typing import NDArray

from viewgap.external.renders.layout import Picture
from viewgap.external.renders.looks import check_looks
from viewgap.external.renders.pairs import Pairs
from viewgap.external.similarity import correlation, detail, is_flat, shrunk
from viewgap.protocol.holdout import ArmName
from viewgap.results.arm import Arm
from viewgap.scene.model import Mask, Pixels
from viewgap.scene.photos import Photos
from viewgap.scene.warnings import warn
from viewgap.spec.errors import ViewgapError

THUMBNAIL = (24, 24)
SAME_PHOTO = 3.0
"""The RMS difference of thumbnails, in levels, that resampling and JPEG stay under."""
CLEARLY_LIKER = 0.1
SAME_VIEW, MARGIN = 0.6, 0.3
"""A render is of another view if it reaches the first correlation, and leads by the second."""
SKETCH = (32, 24)


def confirm(
    pictures: dict[str, Picture], by_rank: bool, pairs: Pairs, arm: Arm, check: bool
) -> dict[str, Picture]:
    """Each held-out view's picture. Saved ground truth overrules the order of numbered files."""
    where, identify = pairs.store.path, _identifier(pairs.photos)
    confirmed: dict[str, Picture] = {}
    unconfirmed, altered = 0, []
    for name, picture in pictures.items():
        truth, shown = pairs.truth(picture, name), name
        if truth is None:
            unconfirmed += 1
        elif not pairs.is_photo(truth, name):
            found = identify(truth, name)
            if found != name and not (by_rank and found in pictures):
                pairs.render(picture, name)
                raise _other_photo(pairs, picture, name, found, arm.name)
            shown = found or name
            if not pairs.is_photo(truth, shown):
                altered.append(picture.truth or picture.render)
        if shown in confirmed:
            raise ViewgapError(
                f"{where}: {confirmed[shown].render} and {picture.render} are both of the view "
                f"{shown!r}, so another is missing. Render the held-out views again."
            )
        confirmed[shown] = picture
    confirmed = {name: confirmed[name] for name in pictures}
    for name, picture in confirmed.items():
        pairs.render(picture, name)
    if altered:
        warn(
            "The ground truth in %s shows the right photo, but was resized or compressed another "
            "way than the scene's, which is what is scored. That can move PSNR by 0.5 dB, "
            "and another --lens than the trainer's by more.",
            where / altered[0],
        )
    if unconfirmed:
        _without_truth(confirmed, by_rank, pairs, arm, check)
    if check:
        check_looks(confirmed, pairs)
    return confirmed


def _without_truth(
    pictures: dict[str, Picture], by_rank: bool, pairs: Pairs, arm: Arm, check: bool
) -> None:
    """Then only what the renders show can tell if they are in order."""
    if check and by_rank:
        _check_arm(pictures, pairs, arm)
    if check:
        _check_order(pictures, pairs)
    if by_rank:
        warn(
            "No ground truth was saved in %s, so its numbers are taken to follow the order of the "
            "held-out views' names.",
            pairs.store.path,
        )


def _identifier(photos: Photos) -> Callable[[Pixels, str], str | None]:
    """Finds which of the scene's photos a picture is, preferring the expected one."""

    @cache
    def thumbnail(name: str) -> NDArray[np.float32]:
        return _grey_thumbnail(photos.load(name))

    def identify(pixels: Pixels, expected: str) -> str | None:
        small = _grey_thumbnail(pixels)

        def distance(name: str) -> float:
            return float(np.sqrt(np.square(thumbnail(name) - small).mean()))

        nearest = min(filter(photos.has, photos.scene.names), key=distance)
        # Video frames may differ by less than resampling changes them.
        if distance(expected) <= min(SAME_PHOTO, 1.5 * distance(nearest)):
            return expected
        return nearest if distance(nearest) <= SAME_PHOTO else None

    return identify


def _grey_thumbnail(pixels: Pixels) -> NDArray[np.float32]:
    # JPEG keeps brightness far better than colour.
    return np.asarray(cv2.cvtColor(shrunk(pixels, *THUMBNAIL), cv2.COLOR_RGB2GRAY), np.float32)


def _other_photo(
    pairs: Pairs, picture: Picture, name: str, found: str | None, arm: ArmName
) -> ViewgapError:
    start = f"The ground truth in {pairs.store.path / (picture.truth or picture.render)}"
    if found is None:
        return ViewgapError(
            f"{start} is not {name!r} or any other photo of the scene. Give the scene that was "
            "trained on, with the same --background, --alpha and --lens."
        )
    return ViewgapError(
        f"{start} is the photo {found!r}, where the {arm} arm has {name!r}. These renders are of "
        "another arm or split: check --arm and --split."
    )


def _check_arm(pictures: dict[str, Picture], pairs: Pairs, arm: Arm) -> None:
    """Both arms number their renders alike."""
    other, rivals, leads = arm.other.name, arm.other.holdout.test, []
    if len(rivals) != len(pictures):
        return
    for (name, picture), rival in zip(pictures.items(), rivals, strict=True):
        if rival != name and pairs.photos.has(rival):
            render = detail(pairs.render(picture, name))
            ours, theirs = (detail(pairs.photos.load(view)) for view in (name, rival))
            leads.append(correlation(render, theirs) - correlation(render, ours))
    if leads and fmean(leads) > CLEARLY_LIKER:
        raise ViewgapError(
            f"The renders in {pairs.store.path} look like the {other} arm's views, not the "
            f"{arm.name} arm's. Check --arm, or add --no-alignment-check to score them anyway."
        )


def _check_order(pictures: dict[str, Picture], pairs: Pairs) -> None:
    """Trainers also number views by image id, or with 2 before 10."""
    names, photos = list(pictures), pairs.photos
    seen = np.stack([_sketch(photos.load(name), photos.mask(name)) for name in names])
    drawn = np.stack([_sketch(pairs.render(pictures[n], n), photos.mask(n)) for n in names])
    own, misplaced = np.einsum("ij,ij->i", drawn, seen), []
    for i, render in enumerate(drawn):
        similarity = seen @ render
        j = int(similarity.argmax())
        # A poor render may resemble a neighbour, but not far more than that one's own render does.
        if similarity[j] > max(SAME_VIEW, own[i] + MARGIN, own[j] + MARGIN):
            misplaced.append((names[i], names[j]))
    # Any other order moves at least two.
    if len(misplaced) > 1:
        name, shown = misplaced[0]
        raise ViewgapError(
            f"{pairs.store.path / pictures[name].render} looks like the view {shown!r}, and its "
            f"name stands for {name!r}; {len(misplaced):,} renders seem out of order. Name each "
            "file after its view, or add --no-alignment-check to score them anyway."
        )


def _sketch(pixels: Pixels, mask: Mask | None) -> NDArray[np.float32]:
    """A vector whose product with another is their correlation."""
    small = shrunk(detail(pixels, mask), *SKETCH).ravel()
    centred = small - small.mean()
    return np.zeros_like(small) if is_flat(small) else centred / np.linalg.norm(centred)
