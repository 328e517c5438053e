"""`viewgap fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import viewgap
from viewgap.cli import options
from viewgap.cli.console import show, working
from viewgap.report.text_table import table, text


def fetch(
    names: Annotated[
        list[str],
        Argument(
            metavar="NAME...",
            help="Scenes, such as garden or truck, or the data sets mipnerf360 and tandt.",
            show_default=False,
        ),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the scenes go.")],
    json: options.Json = False,
) -> None:
    """Download benchmark scenes and set them up at the standard resolution.

    Scenes come in whole archives: 0.7 GB for truck and train, 4.5 GB for flowers and treehill,
    and 12.5 GB for the rest of Mip-NeRF 360.

    \b
    Example:
      viewgap fetch truck -o scenes
    """
    with working("Stopped. Finished archives and scenes are kept.") as progress:
        fetched = viewgap.fetch(*names, output=output, progress=progress)
    if json:
        show(fetched, "")
        return
    rows = (
        (s.name, s.images, s.split.explanation if s.split else "", str(s.views))
        for s in fetched.scenes
    )
    show(table(["Scene", "Photos", "Split"], ["Views"], rows), "")
    for scene in fetched.scenes:
        show(text(f"To run {scene.name} at the standard resolution:", "dim"), scene.command)
