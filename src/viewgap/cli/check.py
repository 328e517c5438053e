"""`viewgap check`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import viewgap
from viewgap.cli import options
from viewgap.cli.console import RESUMES, show, working
from viewgap.cli.options import Loading


def check(
    scene: options.ScenePath,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="A folder for the page and the models.")
    ],
    suggest: Annotated[int, Option(metavar="M", help="Suggest this many poses to shoot next.")] = 5,
    candidates: Annotated[
        Path | None,
        Option(metavar="SCENE", help="Forecast the error at these poses, and suggest among them."),
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="PATH", help="Forecast for this model, which you trained on the photos."),
    ] = None,
    max_size: options.MaxSize = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Train each quick model for this long.")
    ] = None,
    images: options.Images = None,
    lens: options.Lens = "undistort",
    alpha: options.Alpha = "transparency",
    background: options.Background = "black",
    masks: options.Masks = None,
    no_masks: options.NoMasks = False,
    exclude: options.Exclude = None,
    exclude_flagged: options.ExcludeFlagged = False,
    keep: options.Keep = None,
    trust_poses: options.TrustPoses = False,
    backend: options.BackendName = "auto",
    json: options.Json = False,
) -> None:
    """Tell whether a capture is good enough, where it will look bad, and where to shoot.

    It trains a few quick models on all the photos, at a small size that it chooses itself, and
    writes one page that works offline on a phone.

    \b
    Example:
      viewgap check scenes/statue -o checks/statue
      viewgap check scenes/statue -o checks/statue --candidates fly-through.json
    """
    from viewgap.report.check import check_text

    loading = Loading(exclude, exclude_flagged, keep, trust_poses, images, masks, no_masks)
    with working(RESUMES) as progress:
        found = viewgap.check(
            loading.load(scene),
            output=output,
            suggest=suggest,
            candidates=candidates,
            model=model,
            max_size=max_size,
            steps=steps,
            lens=lens,
            alpha=alpha,
            background=background,
            backend=backend,
            progress=progress,
        )
    show(found if json else check_text(found), f"Page: {found.page}")
