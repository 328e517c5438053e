import json
import shlex
import sys

import cv2
import numpy as np
import pillow_heif
import pycolmap
import pytest
from PIL import Image
from typer.testing import CliRunner

import viewgap
from tests.capture.corner import cameras, misplacement, mottled, photo, write_video
from tests.tiny import contents
from viewgap.capture import sfm
from viewgap.capture.sfm import pairs_to_match
from viewgap.capture.video import choose_frames, take_frames
from viewgap.cli.app import app
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import silent

TRUE = cameras(10)
NAMES = ["0 a.jpg", "1é.png", "2.HEIC", "3.jpg", "4.tiff", *(f"{i}.jpg" for i in range(5, 10))]


def save(pixels, path):
    """As a phone would, for 2 and 3: on its side, with a tag."""
    image, exif = Image.fromarray(pixels), Image.Exif()
    if path.stem in ("2", "3"):
        image, exif[0x0112] = image.rotate(90, expand=True), 6
    pillow_heif.register_heif_opener()
    image.save(path, exif=exif.tobytes(), **{} if path.suffix == ".tiff" else {"quality": 90})


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my photos")
    for name, camera in zip(NAMES, TRUE, strict=True):
        save(photo(camera), folder / name)
    save(mottled(9, (256, 192)), folder / "elsewhere.jpg")
    save(photo(TRUE[4]) // 30, folder / "night.jpg")
    save(cv2.GaussianBlur(photo(TRUE[5]), (0, 0), 7), folder / "shaken.jpg")
    (folder / "5 (1).jpg").write_bytes((folder / "5.jpg").read_bytes())
    (folder / "cut.jpg").write_bytes((folder / "6.jpg").read_bytes()[:2000])
    for litter in ("._5.jpg", "2.MOV", "notes.txt"):
        (folder / litter).write_bytes(b"other")
    return folder


@pytest.fixture(scope="module")
def posed(photos, tmp_path_factory):
    """Stopped once among the features, and then finished by the command."""

    def stop(task, done, total, note=""):
        if task == "Matching photos":
            raise KeyboardInterrupt

    output, before = tmp_path_factory.mktemp("scene"), contents(photos)
    with pytest.raises(KeyboardInterrupt):
        viewgap.poses(photos, output=output, progress=stop)
    with pytest.raises(ViewgapError, match="no camera poses"):
        viewgap.load_scene(output)
    result = CliRunner().invoke(app, ["poses", str(photos), "-o", str(output), "--json"])
    assert result.exit_code == 0, result.output
    assert "Placing cameras" in result.stderr
    assert "Reading photos" not in result.stderr
    assert contents(photos) == before
    return output, json.loads(result.stdout)


def test_photos_of_any_kind_become_an_upright_scene_with_the_true_poses(photos, posed):
    output, record = posed
    scene = viewgap.load_scene(output)
    assert scene.names == ("0 a.jpg", "1é.png", *(f"{i}.jpg" for i in range(2, 10)))
    assert record["views"] == 10
    found, true = ([c.centre for c in cs] for cs in ([v.camera for v in scene.views], TRUE))
    assert misplacement(found, true).max() < 0.03
    for view, camera in zip(scene.views, TRUE, strict=True):
        assert np.abs(np.array(Image.open(view.photo), int) - photo(camera)).mean() < 12
    assert (output / "images/5.jpg").read_bytes() == (photos / "5.jpg").read_bytes()
    model = pycolmap.Reconstruction(output / "sparse/0")
    assert (model.is_valid(), model.num_cameras()) == (True, 1)
    assert {path.name for path in output.glob("[!.]*")} == {"images", "sparse", "poses.json"}
    assert not (output / ".viewgap-poses").exists()


def test_what_is_left_out_is_named_with_its_reason(posed):
    reasons = {each["name"]: each["reason"] for each in posed[1]["left_out"]}
    expected = {
        "5 (1).jpg": "copy of 5.jpg",
        "cut.jpg": "damaged",
        "elsewhere.jpg": "overlaps too little",
        "night.jpg": "too dark",
        "shaken.jpg": "blur",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reasons[name] for name in expected), reasons


def test_a_finished_scene_is_kept(photos, posed):
    output, before = posed[0], contents(posed[0])
    printed = CliRunner().invoke(app, ["poses", str(photos), "-o", str(output)])
    assert "Posed 10 of 15 photos" in printed.stdout
    assert "Placing" not in printed.stderr
    with pytest.raises(ViewgapError, match="other photos or options"):
        viewgap.poses(photos, output=output, camera_model="OPENCV")
    assert contents(output) == before


def test_a_portrait_video_gives_its_sharp_frames_upright_and_a_pause_gives_one(tmp_path):
    sharp = [photo(camera) for camera in TRUE]
    shaken = [cv2.blur(frame, (9, 1)) for frame in sharp]
    frames = [f for i in range(10) for f in (shaken[i], sharp[i], shaken[i])] + [sharp[9]] * 9
    video = write_video(tmp_path / "walk.mp4", frames, portrait=True).rename(tmp_path / "é%d.mp4")
    shots = take_frames(video, 13, tmp_path / "frames", silent)
    assert [shot.name for shot in shots] == [f"frame_{i:06}.jpg" for i in range(1, 30, 3)]
    for shot, true in zip(shots, sharp, strict=True):
        assert np.abs(np.array(Image.open(tmp_path / "frames" / shot.file), int) - true).mean() < 12


def test_a_video_becomes_a_scene(tmp_path):
    true = cameras(24)
    video = write_video(tmp_path / "walk.MOV", [photo(camera) for camera in true])
    made = viewgap.poses(video, output=tmp_path / "scene", frames=8)
    views = viewgap.load_scene(made.scene).views
    assert (made.views, made.left_out) == (8, ())
    expected = [true[int(view.name[6:12])].centre for view in views]
    assert misplacement([view.camera.centre for view in views], expected).max() < 0.05


def test_photos_that_fall_into_two_groups_are_joined_at_a_second_try(tmp_path, monkeypatch, caplog):
    within_halves = [(a, b) for a, b in pairs_to_match(10, 10) if a // 5 == b // 5]
    tries = [within_halves, pairs_to_match(10, 10)]
    monkeypatch.setattr(sfm, "pairs_to_match", lambda *_: tries.pop(0))
    (tmp_path / "photos").mkdir()
    for i, camera in enumerate(TRUE):
        Image.fromarray(photo(camera)).save(tmp_path / f"photos/{i}.png")
    with caplog.at_level("INFO", "viewgap"):
        made = viewgap.poses(tmp_path / "photos", output=tmp_path / "scene")
    assert "fell into 2 groups" in caplog.text
    assert (made.views, made.left_out) == (10, ())
    found = viewgap.load_scene(made.scene).centres
    assert misplacement(found, [camera.centre for camera in TRUE]).max() < 0.03


def test_frames_are_spread_evenly_and_a_blurred_stretch_is_passed_over():
    scores = np.random.default_rng(0).uniform(50, 100, 1000)
    scores[300:310] = 5
    chosen = choose_frames(scores, 100)
    assert [index // 10 for index in chosen] == [i for i in range(100) if i != 30]
    assert choose_frames([3, 4, 5], 100) == [0, 1, 2]


def test_a_small_set_is_matched_in_full_and_a_large_one_in_linear_time():
    assert len(pairs_to_match(120, 120)) == 120 * 119 / 2
    partners = np.bincount(np.ravel(pairs_to_match(1000, 120)))
    assert 120 <= partners.min() <= partners.max() <= 140


@pytest.mark.parametrize(
    ("count", "message"), [(3, "only 3 usable photos"), (9, "none of the 9.*blank wall")]
)
def test_too_few_photos_or_a_blank_wall_leave_nothing(tmp_path, count, message):
    (tmp_path / "wall").mkdir()
    for i in range(count):
        noise = np.random.default_rng(i).integers(198, 202, (96, 128, 3), np.uint8)
        Image.fromarray(noise).save(tmp_path / f"wall/{i}.png")
    with pytest.raises(ViewgapError, match=message):
        viewgap.poses(tmp_path / "wall", output=tmp_path / "scene")
    assert {path.name for path in tmp_path.glob("scene/*")} <= {".viewgap.lock"}


def test_bad_input_is_refused_by_its_cause(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("two/a.mp4", "two/b.mp4", "raw/a.dng", "used/images/mine.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"not what it says")
    for source, options, message in [
        ("nowhere", {}, "does not exist"),
        ("raw", {}, "raw files"),
        ("two", {}, "several videos"),
        ("two/a.mp4", {}, "damaged"),
        ("two/a.mp4", {"frames": 2}, "--frames cannot be 2"),
        (photos, {"frames": 20}, "for a video"),
        (photos, {"camera_model": "wide"}, "OPENCV_FISHEYE"),
        (photos, {"output": photos / "scene"}, "never writes"),
        (photos, {"output": "used"}, "already holds"),
    ]:
        with pytest.raises(ViewgapError, match=message):
            viewgap.poses(source, **{"output": "scene"} | options)
    assert (tmp_path / "used/images/mine.jpg").exists()
    monkeypatch.setitem(sys.modules, "pycolmap", None)
    with pytest.raises(ViewgapError, match=r"viewgap\[poses\]"):
        viewgap.poses(photos, output="scene")


@pytest.mark.parametrize(
    ("file", "given"),
    [("my set/a.HEIC", "my set"), ("my set/images/a.jpg", "my set"), ("my set.mov", "my set.mov")],
)
def test_another_command_prints_the_line_to_run(tmp_path, file, given):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()
    result = CliRunner().invoke(app, ["coverage", str(tmp_path / given)])
    line = ["viewgap", "poses", str(tmp_path / given), "-o", str(tmp_path / "my set-scene")]
    assert (result.exit_code, shlex.split(result.stderr.partition("run: ")[2])) == (2, line)


@pytest.mark.parametrize(
    ("files", "given", "advice"),
    [
        ({"c.xml": '<document version="2.0"><chunk label="a">'}, ".", "Export Cameras"),
        ({"a.psx": ""}, "a.psx", "ns-process-data metashape"),
        ({"a.xmp": '<rdf:Description xcr:Version="3"'}, ".", "Registration as COLMAP"),
        ({"a.csv": "#name,x,y,alt,heading"}, "a.csv", "ns-process-data realitycapture"),
        ({"keyframes/cameras/1.json": "{}"}, ".", "ns-process-data polycam"),
        ({"rgb/0.jpg": "", "metadata.json": "{}"}, ".", "ns-process-data record3d"),
        ({"rgb/0.jpg": "", "metadata.json": "{}"}, "metadata.json", "ns-process-data record3d"),
        ({"a.xmp": "<x:xmpmeta crs:Exposure"}, ".", "viewgap poses"),
    ],
)
def test_another_programs_export_is_explained(tmp_path, files, given, advice):
    for name, text in {"a.jpg": "", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(ViewgapError, match=advice):
        viewgap.load_scene(tmp_path / given)
