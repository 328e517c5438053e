"""A whole method: each view is a blend of the training photos that were taken nearest to it."""

import numpy as np
from PIL import Image
from pydantic import PositiveInt

from viewgap.plugin import Camera, Plugin, Renderer, Task


class Blend(Plugin):
    # Fields are settings: `--set neighbours=3` changes this one, and the results record it.
    neighbours: PositiveInt = 2

    def fit(self, task: Task) -> Renderer:
        # A real method would train here, on view.camera and view.load() of each view.
        centres = np.array([view.camera.centre for view in task.views])

        def render(camera: Camera) -> np.ndarray:
            distances = np.linalg.norm(centres - camera.centre, axis=1)
            nearest = np.argsort(distances)[: self.neighbours]
            size = (camera.width, camera.height)
            photos = [Image.fromarray(task.views[i].load()).resize(size) for i in nearest]
            weights = 1 / (distances[nearest] + 1e-9)
            return np.average(np.array(photos), axis=0, weights=weights) / 255

        return render
