"""The copy baseline of the paper's Appendix H: what the photos alone score, with no model."""

import numpy as np
from PIL import Image

from viewgap.methods.plugin import Plugin, Renderer, Task
from viewgap.scene.model import Camera, Pixels


class Copy(Plugin):
    """Shows the training photo at the least angle, seen from the mean of all camera centres."""

    def fit(self, task: Task) -> Renderer:
        centres = [view.camera.centre for view in task.views]
        middle = np.mean([*centres, *(camera.centre for camera in task.targets)], axis=0)
        offsets = centres - middle
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        directions = offsets / np.where(lengths > 0, lengths, 1)

        def render(camera: Camera) -> Pixels:
            nearest = task.views[int(np.argmax(directions @ (camera.centre - middle)))]
            size = (camera.width, camera.height)
            return np.array(Image.fromarray(nearest.load()).resize(size, Image.Resampling.BICUBIC))

        return render
