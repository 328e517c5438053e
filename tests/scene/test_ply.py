from codecs import BOM_UTF8
from contextlib import suppress

import numpy as np
import pytest

from tests.scene.builders import damaged
from viewgap.scene.cloud import read_cloud
from viewgap.spec.errors import ViewgapError

pytestmark = pytest.mark.filterwarnings("error")
ENCODINGS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
CODES = {"float": "f4", "double": "f8", "uchar": "u1", "ushort": "u2"}
POSITIONS = [[1.5, -2, 3], [4, 5, 6.25]]
COLOURS = [[0, 100, 255], [7, 8, 9]]


def cloud(encoding="ascii", colour="uchar", scale=1, count=2, more=""):
    """Properties are out of the usual order, and of mixed types."""
    columns = [(colour, name) for name in ("blue", "green", "red")]
    columns += [("double", "z"), ("float", "y"), ("float", "x")]
    rows = [
        (*(v * scale for v in rgb[::-1]), *xyz[::-1])
        for xyz, rgb in zip(POSITIONS, COLOURS, strict=True)
    ]
    header = f"ply\nformat {encoding} 1.0\ncomment made by hand\nelement vertex {count}\n"
    header += "".join(f"property {kind} {name}\n" for kind, name in columns)
    header += f"{more}end_header\n"
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + "\n" for row in rows)).encode()
    dtype = [(name, ENCODINGS[encoding] + CODES[kind]) for kind, name in columns]
    return header.encode() + np.array(rows, dtype).tobytes()


def renamed(content, *names):
    for old, new in zip(("red", "green", "blue"), names, strict=True):
        content = content.replace(f" {old}\n".encode(), f" {new}\n".encode())
    return content


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "cloud.ply").write_bytes(content)
        return read_cloud(tmp_path / "cloud.ply")

    return read


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("kind", "scale"), [("uchar", 1), ("ushort", 257), ("float", 1 / 255)])
def test_properties_are_read_by_name(read, encoding, kind, scale):
    points = read(cloud(encoding, kind, scale))
    assert (points.positions.tolist(), points.colours.tolist()) == (POSITIONS, COLOURS)


def test_ascii_as_windows_saves_it(read):
    assert read(BOM_UTF8 + cloud().replace(b"\n", b" \r\n") + b"\r\n").colours.tolist() == COLOURS


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_other_elements_are_passed_over(read, encoding):
    content = cloud(encoding, more="element face 1\nproperty list uchar int vertex_indices\n")
    content = content.replace(b"element vertex", b"element tag 2\nproperty uchar t\nelement vertex")
    tags = b"1\n2\n" if encoding == "ascii" else b"12"
    content = content.replace(b"end_header\n", b"end_header\n" + tags) + b"3 0 1 1\n"
    assert read(content).positions.tolist() == POSITIONS


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_no_points_and_no_colours(read, encoding, caplog):
    assert read(b"".join(cloud(encoding, count=0).partition(b"end_header\n")[:2])) is None
    assert (read(renamed(cloud(encoding), "nx", "ny", "nz")).colours == 128).all()
    assert "start grey" in caplog.text


@pytest.mark.parametrize("names", ["rgb", ("diffuse_red", "diffuse_green", "diffuse_blue")])
def test_other_spellings_of_the_colours(read, names):
    assert read(renamed(cloud(), *names)).colours.tolist() == COLOURS


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("count", [1, 3, 10**8, 10**15])
def test_a_wrong_count_is_refused(read, encoding, count):
    with pytest.raises(ViewgapError, match=r"cloud\.ply (is incomplete|has .* the limit)"):
        read(cloud(encoding, count=count))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a PLY file"),
        (b"ply\n" + b"comment\n" * 200_000, "header bytes"),
        (cloud().replace(b"6.25", b"nan"), "z of vertex 1 is nan"),
        (cloud().replace(b"float x", b"float y"), "'property float y' is not valid"),
        (cloud().replace(b"float x", b"float u"), "no vertex property x"),
        (renamed(cloud(), "red", "gr3en", "blue"), "no vertex property green"),
        (cloud().replace(b"\n", b"\r"), "CR alone"),
        (cloud().replace(b"vertex", b"point"), "no vertex element"),
        (cloud(more="property list uchar int seen\n"), "list properties"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(read, content, message):
    with pytest.raises(ViewgapError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_damage_gives_points_or_a_message(read, encoding):
    for content in damaged(cloud(encoding), 400):
        with suppress(ViewgapError):
            points = read(content)
            assert points is None or np.isfinite(points.positions).all()
