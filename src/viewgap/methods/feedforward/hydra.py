"""Paths as values in Hydra's overrides."""

import re
from pathlib import Path


def quoted(path: Path) -> str:
    """The value that gives exactly this path, whatever characters it holds."""
    # Two grammars read it in turn: Hydra's for quotes, then OmegaConf's for ${...}. In both, a
    # backslash is special only in a run that ends at the thing escaped.
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", str(path.absolute()))
    text = re.sub(r"(\\*)'", r"\1\1\\'", text)
    return "'" + re.sub(r"(\\+)\Z", r"\1\1", text) + "'"
