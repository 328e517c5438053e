import pytest
from typer.testing import CliRunner

import viewgap
from viewgap.cli.app import app

LOADER = '''"""Views with i % llffhold == 0 were once held out."""
raise SystemExit("this file was run")
# llffhold = 4
def read(cameras, llffhold=8):
    held = [c for i, c in enumerate(cameras) if i % llffhold == 0]  # test_every = 3
    if step % test_every == 0:
        self.eval = False
'''


def test_the_convention_is_found_with_file_and_line(tmp_path):
    for name in ("scene/readers.py", ".venv/lib/other.py", "submodules/other.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + LOADER.replace("\n", "\r\n").encode())
    found = viewgap.audit(tmp_path)
    assert (found.convention, found.period, found.files) == ("every-nth", 8, 1)
    assert [(line.file, line.line, line.kind) for line in found.findings] == [
        ("scene/readers.py", 5, "every-nth"),
        ("scene/readers.py", 4, "period"),
        ("scene/readers.py", 7, "switch"),
    ]
    assert "scene/readers.py:5" in CliRunner().invoke(app, ["audit", str(tmp_path)]).stdout


@pytest.mark.parametrize(
    ("name", "line", "convention", "period"),
    [
        ("a.py", "test_every: int = 12", "every-nth", 12),
        ("a.py", "parser.add_argument('--llffhold', type=int, default=16)", "every-nth", 16),
        ("a.py", "test_cameras = cameras[::8]", "every-nth", 8),
        ("a.py", "train_views = [v for i, v in enumerate(views) if i % 10 != 0]", "every-nth", 10),
        ("a.py", "llffhold = 8 ( '''", "every-nth", 8),
        ("a.rs", "if i % eval_period == 0 {", "every-nth", None),
        ("a.gin", "Config.llffhold = 8", "every-nth", 8),
        ("a.yaml", "test_every: 8", "every-nth", 8),
        ("a.sh", "python train.py --test_every 8", "every-nth", 8),
        ("a.py", "train_split_fraction: float = 0.9", "fraction", None),
        ("a.py", "a, b = train_test_split(views)", "random", None),
        ("a.py", "open(root / 'test_list.txt')", "lists", None),
        ("a.py", "if iteration % 10 == 0: log(train_image)", "unknown", None),
        ("a.py", "eval_interval = 1000", "unknown", None),
        ("a.cpp", "// int test_every = 8;", "unknown", None),
    ],
)
def test_conventions(tmp_path, name, line, convention, period):
    (tmp_path / name).write_text(line)
    found = viewgap.audit(tmp_path)
    assert (found.convention, found.period) == (convention, period)
