"""The command line: argument parsing and printing."""

import gc
import sys
from io import TextIOWrapper

from viewgap.cli.app import app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # A name that the terminal's encoding lacks must not cost the answer.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="viewgap")
    finally:
        gc.freeze()  # Python would search every object for cycles on its way out.
