"""How a saved model is rendered: as the user says, or else as its file or its trainer does."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from viewgap.spec.files import Record
from viewgap.spec.rendering import MIP_SPLATTING, Colour, RenderConventions


class RenderingOptions(Record):
    """The user's overrides. None leaves the choice to what the trainer left."""

    sh_degree: int | None = None
    near: float | None = Field(default=None, gt=0)
    filter_2d: Literal["classic", "mip", "antialiased"] | None = None
    dilation: float | None = Field(default=None, ge=0)
    filter_3d: bool | None = None
    principal_point: Literal["stored", "centre"] | None = None
    frame: str | Path | None = None
    background: Colour | None = None

    def over(self, conventions: RenderConventions) -> RenderConventions:
        changes = {
            key: value
            for key in RenderConventions.model_fields
            if (value := getattr(self, key, None)) is not None
        }
        # Mip-Splatting's filter comes with a dilation of its own.
        was_mip, is_mip = conventions.filter_2d == "mip", self.filter_2d == "mip"
        if self.filter_2d is not None and is_mip != was_mip:
            changes.setdefault(
                "dilation", (MIP_SPLATTING if is_mip else RenderConventions()).dilation
            )
        return conventions.model_copy(update=changes)
