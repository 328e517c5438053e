"""The command line: argument parsing and printing."""

import sys
from io import TextIOWrapper

from viewgap.cli.app import app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # A name that the terminal's encoding lacks must not cost the answer.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="viewgap")
