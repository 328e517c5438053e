"""The commands. Each is a few lines over the function of the same name in `viewgap.api`."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated, cast

import typer
from typer import Option

from viewgap import api
from viewgap.cli import options
from viewgap.cli.console import show, working
from viewgap.protocol.holdout import Arm
from viewgap.report.terminal import gap_table, result_table, split_table
from viewgap.spec.settings import METRICS
from viewgap.study.summary import Summary

ALL_METRICS = ",".join(METRICS)
RESUMES = "Stopped. Run the same command again to resume."

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"viewgap {version('viewgap')}")
        raise typer.Exit


@app.callback()
def viewgap(
    _: Annotated[
        bool,
        Option("--version", callback=_print_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Measure how well a 3D reconstruction renders views far from its training photos.

    viewgap holds out the same number of photos twice, once spread evenly (interp) and once as one
    sector (extrap), and reports the gap between the two scores.

    \b
    Example:
      viewgap demo
      viewgap run scenes/garden -o runs/garden
    """


@app.command()
def demo(
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Where the scene and results go.")
    ] = Path(api.DEMO_FOLDER),
    json: options.Json = False,
) -> None:
    """Do the whole job on a generated scene, offline.

    \b
    Example:
      viewgap demo -o my-demo
    """
    with working(RESUMES) as progress:
        summary = api.demo(output=output, progress=progress)
    _show_summary(summary, json)


@app.command()
def run(
    scene: options.ScenePath,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Where the models and results go.")
    ],
    method: Annotated[str, Option(metavar="NAME", help="What to train.")] = "3dgs",
    steps: Annotated[
        int | None, Option(metavar="N", help="Scale the method's schedule to this many steps.")
    ] = None,
    stop_at: Annotated[
        int | None, Option(metavar="N", help="End at this step without scaling the schedule.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of training.")] = 0,
    rule: options.RuleName = "paper",
    holdout: options.HoldoutFile = None,
    images: options.Images = None,
    max_size: options.MaxSize = None,
    lens: options.Lens = "undistort",
    backend: options.BackendName = "auto",
    metrics: options.Metrics = ALL_METRICS,
    lpips_weights: options.LpipsWeights = None,
    json: options.Json = False,
) -> None:
    """Split a scene, train both arms, score them and write a report.

    Run again, it keeps what is finished and resumes the rest.

    \b
    Example, at full size and then small enough for a laptop:
      viewgap run scenes/garden -o runs/garden --images images_4
      viewgap run scenes/garden -o runs/small --max-size 128 --steps 2000
    """
    with working(RESUMES) as progress:
        summary = api.run(
            api.load_scene(scene, images=images),
            output=output,
            method=method,
            steps=steps,
            stop_at=stop_at,
            seed=seed,
            rule=rule,
            holdout=holdout,
            max_size=max_size,
            lens=lens,
            backend=backend,
            metrics=metrics,
            lpips_weights=lpips_weights,
            progress=progress,
        )
    _show_summary(summary, json)


@app.command()
def split(
    scene: options.ScenePath,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", dir_okay=False, help="Save the split here."),
    ] = None,
    rule: options.RuleName = "paper",
    holdout: options.HoldoutFile = None,
    json: options.Json = False,
) -> None:
    """Choose the views that each arm holds out. Needs no photos.

    \b
    Example:
      viewgap split scenes/garden -o split.json
    """
    with working():
        made = api.split(scene, rule=rule, holdout=holdout, output=output)
    where = f"Split: {output}" if output else "Add -o FILE to save it, or --json to list the views."
    show(made if json else split_table(made), where)


@app.command("eval")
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
    metrics: options.Metrics = ALL_METRICS,
    lpips_weights: options.LpipsWeights = None,
    json: options.Json = False,
) -> None:
    """Score a trained model on one arm's held-out views.

    \b
    Example:
      viewgap eval scenes/garden --split split.json --arm extrap --model point_cloud.ply
    """
    with working() as progress:
        result = api.evaluate(
            api.load_scene(scene, images=images),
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


def _show_summary(summary: Summary, json: bool) -> None:
    show(summary if json else gap_table(summary.gaps), f"Report: {summary.report}")
