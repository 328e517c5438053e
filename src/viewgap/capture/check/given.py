"""A model that the user trained. Its floaters show where it parts from the quick models."""

from pathlib import Path

from viewgap.capture.check.quick import with_long_side
from viewgap.capture.check.reprojection import Image
from viewgap.evaluation.failure import why_failed
from viewgap.external.loading import load
from viewgap.external.placement import RenderingOptions
from viewgap.results.output import OutputFolder
from viewgap.scene.model import Camera
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.splats.backend import Backend

LONGEST_SIDE = 1_600
"""What 3DGS shrinks larger photos to."""


class GivenModel:
    def __init__(self, path: Path, photos: Photos, backend: Backend) -> None:
        if OutputFolder(path).run.is_file():
            raise ViewgapError(f"{path} is a run, which has two models. Give one arm's folder.")
        scene = photos.scene
        loaded = load(path, scene, RenderingOptions(), backend, check=True)
        # Drawn much smaller than it was trained, every thin Gaussian would swell.
        size = loaded.photo_settings.max_size or LONGEST_SIDE
        large = Photos(scene, photos.settings.model_copy(update={"max_size": size}))
        if failure := why_failed(loaded.model, large, scene.names):
            raise ViewgapError(f"{path} does not fit the photos of {scene.name}: {failure}")
        self._model, self._long_side = loaded.model, max(large.camera(scene.names[0]).shape)

    def render(self, camera: Camera) -> Image:
        """From the camera's pose, at the model's own size."""
        drawn = self._model.render(with_long_side(self._long_side, camera), depth=False)
        return drawn.colour.nan_to_num().clamp(0, 1).numpy(force=True)
