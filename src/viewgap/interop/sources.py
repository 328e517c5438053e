"""Finding a code base's holdout convention by reading its text. Nothing is imported or run."""

import io
import os
import re
import tokenize
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from viewgap.spec.files import Document, Record

Kind = Literal["every-nth", "period", "fraction", "random", "lists", "switch"]

_SUFFIXES = {".py", ".sh", ".rs", ".cpp", ".cu", ".h", ".hpp", ".yml", ".yaml", ".gin", ".toml"}
_SKIPPED = {"node_modules", "site-packages", "third_party", "submodules", "tests", "__pycache__"}
_MAX_FILE_BYTES = 2**20
_MAX_LINE = 400

_HOLD = r"(?:llff_?hold|hold_?(?:out_)?every|test[_-]every|eval[_-]split[_-]every|eval_period)"
# This name is also common for a number of training steps, so it counts only beside views.
_INTERVAL = r"eval_interval"
_SET = r"\b\s*(?::[\w\[\]<>| ]+?)?(?:=(?!=)|:)?\s*"
_OF_VIEWS = r"(?=.*(?:cam|image|img|frame|view|pose|indices|i_test|i_train|i_val))"
_NOT_OF_STEPS = r"(?!.*(?:step|iter|epoch))"
_PATTERNS: tuple[tuple[Kind, str], ...] = (
    ("every-nth", rf"^{_NOT_OF_STEPS}.*(?:%|::)\s*[\w.]*{_HOLD}"),
    ("every-nth", rf"^{_NOT_OF_STEPS}{_OF_VIEWS}.*(?:%|::)\s*[\w.]*{_INTERVAL}"),
    (
        "every-nth",
        rf"^{_NOT_OF_STEPS}{_OF_VIEWS}(?=.*(?:test|train|eval)).*"
        r"(?:%\s*(?P<n>[1-9]\d?)\s*[!=]=\s*0|\[0?::(?P<m>[2-9]|[1-9]\d)\])",
    ),
    ("period", rf"{_HOLD}{_SET}(?P<n>[1-9]\d{{0,3}})\b"),
    ("period", rf"{_HOLD}['\"].*default\s*=\s*(?P<n>[1-9]\d{{0,3}})\b"),
    ("period", rf"{_INTERVAL}{_SET}(?P<n>[1-9]\d?)\b"),
    ("fraction", rf"(?:train_split_fraction|(?:train|test)_(?:ratio|fraction)){_SET}0?\.\d"),
    ("random", r"\b(?:train_test_split|random_split)\("),
    ("lists", r"(?:test|val|train|\})_list\.txt|\btest\.txt|transforms_test\.json|test_filenames"),
    ("switch", r"\bself\.eval\s*=\s*False"),
)
_RULES = [(kind, re.compile(pattern, re.IGNORECASE)) for kind, pattern in _PATTERNS]
_HINT = re.compile(r"hold|test|train|eval|random_split|_list\.txt", re.IGNORECASE)
_PHRASES: dict[Kind, str] = {
    "lists": "it can read lists of names",
    "fraction": "it can hold out a fraction of the views",
    "random": "it splits something at random",
    "switch": "it holds out nothing unless --eval is given",
}


class SourceLine(Record):
    file: str
    line: int
    kind: Kind
    period: int | None
    text: str


class SourceAudit(Document):
    format: Literal["viewgap.source-audit"] = "viewgap.source-audit"
    folder: str
    files: int
    """How many were read."""
    convention: Literal["every-nth", "fraction", "random", "lists", "unknown"]
    period: int | None
    """The n of every-nth that is set most often."""
    explanation: str
    findings: tuple[SourceLine, ...]


def source_files(path: Path) -> list[Path]:
    """Without hidden folders, environments, tests and other people's code."""
    found = [path] if path.is_file() else []
    for folder, inner, files in os.walk(path):
        here = Path(folder)
        inner[:] = sorted(n for n in inner if n not in _SKIPPED and not n.startswith("."))
        found += [here / name for name in sorted(files)]
    return [
        file
        for file in found
        if file.suffix in _SUFFIXES and file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES
    ]


def audit_sources(path: Path, files: list[Path]) -> SourceAudit:
    root = path if path.is_dir() else path.parent
    findings = [found for file in files for found in _findings(file, root)]
    findings.sort(key=lambda found: [kind for kind, _ in _RULES].index(found.kind))
    kinds = {found.kind for found in findings}
    periods = Counter(found.period for found in findings if found.period)
    period = periods.most_common(1)[0][0] if periods else None
    phrases = [phrase for kind, phrase in _PHRASES.items() if kind in kinds]
    convention: str | None = next((k for k in ("lists", "fraction", "random") if k in kinds), None)
    if kinds & {"every-nth", "period"}:
        convention = "every-nth"
        others = ", ".join(str(n) for n in sorted(periods) if n != period)
        every = f"one view in every {period or 'n'}" + (f" (elsewhere {others})" if others else "")
        phrases.insert(0, f"it holds out {every}, which on a smooth path tests only interpolation")
    return SourceAudit(
        folder=str(path),
        files=len(files),
        convention=convention or "unknown",
        period=period,
        explanation=(
            f"By its text, {'; '.join(phrases)}."
            if phrases
            else "No known holdout convention was found. Read its data loader."
        ),
        findings=findings,
    )


def _findings(file: Path, root: Path) -> Iterator[SourceLine]:
    text = file.read_text("utf-8-sig", "replace")
    lines = text.split("\n")
    hits = [number for number, line in enumerate(lines) if _match(line)]
    code = _python_code(text) if hits and file.suffix == ".py" else None
    for number in hits:
        line = code[number] if code else re.split(r"#(?!\[)|//", lines[number])[0]
        if found := _match(line):
            yield SourceLine(
                file=file.relative_to(root).as_posix(),
                line=number + 1,
                kind=found[0],
                period=found[1],
                text=lines[number].strip(),
            )


def _match(line: str) -> tuple[Kind, int | None] | None:
    if len(line) <= _MAX_LINE and _HINT.search(line):
        for kind, rule in _RULES:
            if found := rule.search(line):
                return kind, next((int(n) for n in found.groups() if n), None)
    return None


def _python_code(text: str) -> list[str] | None:
    """Each line without comments and triple-quoted text, or None if it is not Python."""
    lines = text.split("\n")
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT or token.string.endswith(('"""', "'''")):
                (first, column), (last, _) = token.start, token.end
                lines[first - 1 : last] = [lines[first - 1][:column], *[""] * (last - first)]
        return lines
    return None
