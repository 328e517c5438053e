"""Saved renders as a model, so that they are scored on the same path as any other."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from viewgap.evaluation.arm import Subject, Target, versions
from viewgap.evaluation.renders.confirm import confirm
from viewgap.evaluation.renders.layout import Picture, find_pictures, locate
from viewgap.evaluation.renders.naming import name_files
from viewgap.evaluation.renders.pairs import Pairs
from viewgap.evaluation.renders.store import open_store
from viewgap.evaluation.trail import Trail
from viewgap.results.records import Environment
from viewgap.scene.model import Camera
from viewgap.splats.backend import Rendering

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SavedRenders:
    """Gives the held-out views in their order, which is all that `score_arm` asks for."""

    pairs: Pairs
    pictures: dict[str, Picture]
    conventions: None = None

    def render(
        self, cameras: Sequence[Camera], sh_degree: int | None = None
    ) -> Iterator[Rendering]:
        for name, picture in self.pictures.items():
            pixels = self.pairs.render(picture, name)
            yield Rendering(torch.from_numpy(pixels / np.float32(255)))


@contextmanager
def open_renders(
    path: Path, trail: Trail, target: Target, name: str | None, check: bool, device: torch.device
) -> Iterator[Subject]:
    """Raises unless every held-out view has a render of its photo's size."""
    place, within = locate(path)
    with open_store(place) as store:
        found = find_pictures(store, within, target.scene.names)
        naming = name_files(place / within, list(found), target.split, target.arm)
        pairs = Pairs(store, target.photos)
        named = {view: found[key] for view, key in naming.files.items()}
        pictures = confirm(named, naming.by_rank, pairs, target, check)
        files = {view: picture.render for view, picture in pictures.items()}
        if lossy := next(filter(store.is_lossy, files.values()), None):
            log.warning(
                "%s is in a lossy format, whose loss is scored with the method's. Save it as PNG.",
                place / lossy,
            )
        source = trail.source(place).model_copy(update={"files": files})
        method = trail.record(name, source, next(iter(files.values())))
        environment = Environment(backend=None, device=device.type, versions=versions())
        yield Subject(SavedRenders(pairs, pictures), method, environment, None, trail.verified)
