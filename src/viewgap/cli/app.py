"""The program and its commands. Each is a few lines over a public function."""

from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from viewgap.cli.audit import audit
from viewgap.cli.baselines import baselines
from viewgap.cli.coverage import coverage
from viewgap.cli.evaluate import evaluate
from viewgap.cli.export import export
from viewgap.cli.fetch import fetch
from viewgap.cli.report import report
from viewgap.cli.run import demo, run
from viewgap.cli.split import split

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(demo)
app.command()(run)
app.command()(split)
app.command()(coverage)
app.command()(export)
app.command("eval")(evaluate)
app.command()(report)
app.command()(audit)
app.command()(baselines)
app.command()(fetch)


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
