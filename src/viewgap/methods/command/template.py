"""A command line with placeholders. It is split into words before any is filled in, so that
no file name can add a word or reach a shell."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import JsonValue

from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import MethodSettings

FOLDERS = ("data", "targets", "output")
PLACEHOLDER = re.compile(r"\{(\{[\w.-]+\})\}|(?<!\$)\{([A-Za-z_][\w.-]*)\}")
"""{name}, unless it is a shell's ${name}. {{name}} stands for the text {name}."""
SHELL_SYNTAX = re.compile(r"&&?|\|\|?|\|&|;|<|[12&]?>\S*")
SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh"}


def split_command(command: str | Sequence[str | Path]) -> tuple[str, ...]:
    """The words of a command. One string is split at spaces and quotes, as a shell would."""
    if not isinstance(command, str):
        return tuple(map(str, command))
    try:
        words = shlex.split(re.sub(r"\\\r?\n", "", command))
    except ValueError as error:
        raise ViewgapError(f"--command: {str(error).lower()}. Check its quotes.") from error
    if syntax := [word for word in words if SHELL_SYNTAX.fullmatch(word)]:
        raise ViewgapError(
            f"--command is run without a shell, so {syntax[0]!r} would have no effect. "
            "Put the steps in a script, and give it {data} and {output} as arguments."
        )
    return tuple(words)


class Template:
    """Checked at once, so that a slip costs no training."""

    def __init__(self, words: Sequence[str], settings: MethodSettings) -> None:
        self.words = tuple(words)
        self.used = placeholders_in(words)
        self.values = _values(settings, self.used)
        if missing := [name for name in ("data", "output") if name not in self.used]:
            raise ViewgapError(
                f"--command has no {{{missing[0]}}}. It must read the scene in {{data}} and write "
                'into {output}, as in --command "python train.py -s {data} -m {output}".'
            )
        if unknown := sorted(self.used - {*FOLDERS, *self.values}):
            raise ViewgapError(
                f"--command: nothing fills {{{unknown[0]}}}. Give it a value with "
                f"{_flag(unknown[0])}, or write {{{{{unknown[0]}}}}} for the text itself. "
                "viewgap fills {data}, {targets}, {output} and {seed}."
            )
        _refuse_shell_scripts(self.words)

    def require_program(self, directory: str | None = None) -> None:
        program = self.filled({name: Path(name) for name in FOLDERS})[0]
        if (
            shutil.which(Path(directory, program) if directory and "/" in program else program)
            is None
        ):
            fix = "Begin with `env`" if "=" in program else "Give its path, or its interpreter"
            raise ViewgapError(f"--command: there is no program {program!r} to run. {fix}.")

    def filled(self, folders: Mapping[str, Path]) -> list[str]:
        # Absolute paths never look like flags, and hold wherever the program moves.
        values = self.values | {name: str(path.absolute()) for name, path in folders.items()}
        return [PLACEHOLDER.sub(lambda m: m[1] or str(values[m[2]]), word) for word in self.words]


def placeholders_in(words: Sequence[str]) -> set[str]:
    return {name for word in words for name in _placeholders(word)}


def _placeholders(word: str) -> list[str]:
    return [match[2] for match in PLACEHOLDER.finditer(word) if match[2]]


def _values(settings: MethodSettings, used: set[str]) -> dict[str, JsonValue]:
    """A value that the command never gets would be recorded as if it had had an effect."""
    own: dict[str, JsonValue] = {
        "steps": settings.steps,
        "stop_at": settings.stop_at,
        "seed": settings.seed if settings.seed or "seed" in used else None,
    }
    if taken := [name for name in settings.overrides if name in ("command", *FOLDERS, *own)]:
        raise ViewgapError(f"--set cannot fill {{{taken[0]}}}, which is viewgap's. Rename it.")
    values = {name: value for name, value in own.items() if value is not None} | settings.overrides
    if idle := [name for name in values if name not in used]:
        raise ViewgapError(
            f"{_flag(idle[0])} would have no effect, since --command has no {{{idle[0]}}}. "
            "Add that to the command, or leave the option out."
        )
    return values


def _flag(name: str) -> str:
    own = name in ("steps", "stop_at", "seed")
    return "--" + name.replace("_", "-") if own else f"--set {name}=VALUE"


def _refuse_shell_scripts(words: Sequence[str]) -> None:
    for i, word in enumerate(words):
        if Path(word).name not in SHELLS:
            continue
        for before, after in pairwise(words[i:]):
            if before.endswith(".sh"):
                break  # The flags from here on are that script's own.
            if re.fullmatch(r"-[a-z]*c[a-z]*", before) and set(_placeholders(after)) & {*FOLDERS}:
                raise ViewgapError(
                    "--command puts a folder's name inside a shell's script, where it could be "
                    "read as code. Pass it as an argument: "
                    """sh -c 'train "$1" "$2"' sh {data} {output}"""
                )
