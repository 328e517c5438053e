"""transforms.json, as nerfstudio, instant-ngp and NeRF's Blender scenes write it."""

from viewgap.scene.transforms.reader import find, read

__all__ = ["find", "read"]
