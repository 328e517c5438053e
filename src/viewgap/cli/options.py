"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Option

from viewgap.api.inputs import load_scene
from viewgap.metrics.table import DEFAULT_METRICS
from viewgap.protocol.holdout import Split
from viewgap.protocol.split import scene_for
from viewgap.scene.model import MaskChoice, Scene
from viewgap.spec.errors import ViewgapError

ALL_METRICS = ",".join(DEFAULT_METRICS)

ScenePath = Annotated[
    Path,
    Argument(
        metavar="SCENE",
        help="A scene's folder or pose file: COLMAP, transforms.json or cameras.json.",
        show_default=False,
    ),
]
Images = Annotated[
    str | None, Option(metavar="DIR", help="The scene's photo folder to use, such as images_4.")
]
RuleName = Annotated[
    str, Option("--rule", metavar="RULE", help="How the extrap arm's views are chosen.")
]
HoldoutFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="Your own views for the extrap arm to hold out, one name a line."),
]
MaxSize = Annotated[
    int | None, Option(metavar="PX", help="Shrink photos whose long side is over this.")
]
Lens = Annotated[
    str,
    Option(
        metavar="undistort|ignore", help="Undistort photos, or treat every camera as a pinhole."
    ),
]
Count = Annotated[
    int | None, Option(metavar="K", help="How many views each arm holds out. Default: one in 8.")
]
PointsPolicy = Annotated[
    str,
    Option(
        "--points",
        metavar="all|train-only",
        help="Start from every point, or only from those that two training photos observe.",
    ),
]
Background = Annotated[
    str,
    Option(
        metavar="COLOUR",
        help="Behind renders and transparent photos: black, white, or R,G,B from 0 to 1.",
    ),
]
ProfileName = Annotated[
    str,
    Option("--profile", metavar="NAME", help="Whose way of scoring: 3dgs, gsplat, nerfbaselines."),
]
BackendName = Annotated[
    str,
    Option("--backend", metavar="NAME", help="cpu, cuda, gsplat, or auto for the best here."),
]
Metrics = Annotated[
    str, Option(metavar="LIST", help="Any of psnr, ssim, lpips, depth and musiq, joined by commas.")
]
LpipsWeights = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="torchvision's weights for the profile's network (VGG16 or AlexNet), in place of "
        "their download. VIEWGAP_LPIPS_WEIGHTS sets this too.",
    ),
]
Explain = Annotated[
    bool,
    Option(
        "--explain",
        help="Also say how much of the gap is on pixels that no training photo sees, and how much "
        "is overall colour.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document in place of the table.")]

ShDegree = Annotated[
    int | None, Option(metavar="D", help="Use spherical harmonics up to this degree.")
]
Near = Annotated[float | None, Option(metavar="Z", help="The near plane, in the model's units.")]
Filter2d = Annotated[str | None, Option(metavar="MODE", help="classic, mip or antialiased.")]
Dilation = Annotated[
    float | None, Option(metavar="PX2", help="The 2D filter's variance (kernel size).")
]
Filter3d = Annotated[bool | None, Option(help="Apply the model's filter_3D, or ignore it.")]
PrincipalPoint = Annotated[
    str | None, Option(metavar="stored|centre", help="The scene's, or the image's centre.")
]
ModelFrame = Annotated[
    str | None,
    Option(metavar="FILE|scene", help="A JSON 4x4 matrix from the scene to the model."),
]
ModelBackground = Annotated[
    str | None, Option(metavar="COLOUR", help="black, white, or R,G,B from 0 to 1.")
]
AlignmentCheck = Annotated[
    bool, Option(help="Stop if the model or its renders do not line up with the photos.")
]

_CAPTURE = "The capture"
Alpha = Annotated[
    str,
    Option(
        metavar="MEANING",
        rich_help_panel=_CAPTURE,
        help="What the photos' alpha is: transparency, mask or ignore.",
    ),
]
Masks = Annotated[
    str | None,
    Option(
        metavar="DIR",
        rich_help_panel=_CAPTURE,
        help="The folder of masks, black where a photo does not count.",
    ),
]
NoMasks = Annotated[
    bool, Option("--no-masks", rich_help_panel=_CAPTURE, help="Use none of the scene's mask files.")
]
Exclude = Annotated[
    Path | None,
    Option(metavar="FILE", rich_help_panel=_CAPTURE, help="Views to leave out, one name a line."),
]
ExcludeFlagged = Annotated[
    bool,
    Option(
        "--exclude-flagged",
        rich_help_panel=_CAPTURE,
        help="Leave out the lost, stray, backward and duplicate views.",
    ),
]
Keep = Annotated[
    Path | None,
    Option(
        metavar="FILE", rich_help_panel=_CAPTURE, help="Flagged views that you know to be right."
    ),
]
TrustPoses = Annotated[
    bool,
    Option(
        "--trust-poses",
        rich_help_panel=_CAPTURE,
        help="Go on if the cameras disagree with the points or photos.",
    ),
]


class Loading(NamedTuple):
    """The options that say how a scene is loaded."""

    exclude: Path | None
    exclude_flagged: bool
    keep: Path | None
    trust_poses: bool
    images: str | None = None
    masks: str | None = None
    no_masks: bool = False

    def load(self, path: Path, split: Path | None = None) -> Scene:
        """A split already says which views are left out, so that need not be said again."""
        if self.masks and self.no_masks:
            raise ViewgapError("--masks and --no-masks contradict each other. Give one.")
        masks: MaskChoice = False if self.no_masks else self.masks
        if split and not (self.exclude or self.exclude_flagged or self.keep):
            return scene_for(
                Split.load(split), path, self.images, trust_poses=self.trust_poses, masks=masks
            )
        return load_scene(
            path,
            images=self.images,
            masks=masks,
            exclude=self.exclude,
            exclude_flagged=self.exclude_flagged,
            keep=self.keep,
            trust_poses=self.trust_poses,
        )
