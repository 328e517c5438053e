"""`viewgap eval`."""

from pathlib import Path
from typing import Annotated, cast

from typer import Option

import viewgap
from viewgap.cli import options
from viewgap.cli.console import show, working
from viewgap.protocol.holdout import Arm
from viewgap.report.terminal import result_table


def evaluate(
    scene: options.ScenePath,
    split: Annotated[Path, Option(metavar="FILE", help="The file that `viewgap split` saved.")],
    arm: Annotated[str, Option(metavar="interp|extrap", help="The arm that the model is of.")],
    model: Annotated[Path, Option(metavar="PATH", help="A splat PLY in the scene's frame.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Save the result and the renders here."),
    ] = None,
    sh_degree: Annotated[
        int | None, Option(metavar="D", help="Render with spherical harmonics up to this degree.")
    ] = None,
    images: options.Images = None,
    max_size: options.MaxSize = None,
    lens: options.Lens = "undistort",
    backend: options.BackendName = "auto",
    metrics: options.Metrics = options.ALL_METRICS,
    lpips_weights: options.LpipsWeights = None,
    json: options.Json = False,
) -> None:
    """Score a trained model on one arm's held-out views.

    \b
    Example:
      viewgap eval scenes/garden --split split.json --arm extrap --model point_cloud.ply
    """
    with working() as progress:
        result = viewgap.evaluate(
            viewgap.load_scene(scene, images=images),
            split=split,
            arm=cast(Arm, arm),
            model=model,
            output=output,
            sh_degree=sh_degree,
            max_size=max_size,
            lens=lens,
            backend=backend,
            metrics=metrics,
            lpips_weights=lpips_weights,
            progress=progress,
        )
    show(
        result if json else result_table(result), f"Result and renders: {output}" if output else ""
    )
