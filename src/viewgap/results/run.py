"""What determines a run's models, so that no other run is ever mixed into its folder."""

from collections.abc import Mapping
from typing import Literal

from pydantic import JsonValue

from viewgap.protocol.holdout import SceneIdentity
from viewgap.protocol.points import PointsPolicy
from viewgap.spec.files import Document
from viewgap.spec.settings import PhotoSettings


class RunRecord(Document):
    format: Literal["viewgap.run"] = "viewgap.run"
    version: Literal[1] = 1
    scene: SceneIdentity
    cameras_sha256: str
    """Of every view's pose, intrinsics and lens."""
    arms_sha256: str
    photo_folder: str
    photo_settings: PhotoSettings
    photos_sha256: str
    """Of the photo files."""
    points: PointsPolicy
    points_sha256: str | None
    """Of the points that each arm starts from."""
    method: str
    seed: int
    method_settings: dict[str, JsonValue]
    backend: str | None
    """None for a method that needs no rasteriser."""

    def differences(self, now: "RunRecord") -> list[str]:
        """What `now` does differently, a phrase each. A scene may be moved or renamed."""
        if self.scene.fingerprint != now.scene.fingerprint:
            return [f"the views or their positions differ (the scene was {self.scene.name})"]
        # A method's own settings follow from the options, so they are news only if those agree.
        changed = _changes(self._options(), now._options()) or _changes(
            self.method_settings, now.method_settings
        )
        inputs = {
            "cameras": self.cameras_sha256 != now.cameras_sha256,
            "held-out views": self.arms_sha256 != now.arms_sha256,
            "photos": self.photos_sha256 != now.photos_sha256,
            "starting points": (
                self.points == now.points and self.points_sha256 != now.points_sha256
            ),
        }
        return [f"the {name} differ" for name, differs in inputs.items() if differs] + changed

    def _options(self) -> dict[str, object]:
        return {
            "method": self.method,
            "seed": self.seed,
            "backend": self.backend,
            "points": self.points,
            "images": self.photo_folder,
            **self.photo_settings.model_dump(),
            "steps": self.method_settings.get("steps"),
        }


def _changes(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [
        f"{name} was {_shown(before.get(name))}, now {_shown(after.get(name))}"
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def _shown(value: object) -> str:
    return "not set" if value is None else str(value)
