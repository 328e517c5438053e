"""The command line: argument parsing and printing."""

from viewgap.cli.commands import app


def main() -> None:
    app(prog_name="viewgap")
