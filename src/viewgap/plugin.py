"""All that a method of your own imports. It is found by the entry point group `viewgap.methods`."""

from viewgap.methods.base import TrainingView
from viewgap.methods.plugin import Plugin, Renderer, Task
from viewgap.scene.model import Camera, Points

__all__ = ["Camera", "Plugin", "Points", "Renderer", "Task", "TrainingView"]
