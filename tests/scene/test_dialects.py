"""LLFF, and the Blender and instant-ngp dialects of transforms.json."""

from contextlib import suppress
from math import atan

import numpy as np
import pytest
from PIL import Image

from tests.scene.builders import damaged, orbit, transforms, write_json, write_photos
from tests.scene.test_colmap import assert_same_views, numbers
from viewgap.scene.load import load_scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import PhotoSettings

pytestmark = pytest.mark.filterwarnings("error")
ANGLE = 2 * atan(0.5)  # The builders' focal length is their width.


def blender(views):
    frames = [
        {"file_path": frame["file_path"].removesuffix(".png"), "rotation": 0.01}
        | {"transform_matrix": frame["transform_matrix"]}
        for frame in transforms(views, prefix="./")["frames"]
    ]
    return {"camera_angle_x": ANGLE, "frames": frames}


def blender_scene(root):
    views = orbit(names=[f"{part}/r_{i}.png" for part in ("train", "val", "test") for i in (0, 1)])
    for i, part in enumerate(("train", "val", "test")):
        write_json(root / f"transforms_{part}.json", blender(views[2 * i : 2 * i + 2]))
    write_photos(root, views)
    return views


def test_a_blender_folder_is_all_of_its_files(tmp_path, caplog):
    views = blender_scene(tmp_path)
    write_photos(tmp_path, orbit(names=["test/r_0_depth_0001.png", "test/r_0_normal_0001.png"]))
    scene = load_scene(tmp_path)
    assert_same_views(scene.views, views)
    assert load_scene(scene.source).names == scene.names
    assert load_scene(tmp_path / "transforms_test.json").names == ("r_0.png", "r_1.png")
    assert not caplog.text


def test_a_frame_in_two_files_counts_once_unless_its_poses_differ(tmp_path):
    views = blender_scene(tmp_path)
    write_json(tmp_path / "transforms_val.json", blender(views[4:]))
    assert_same_views(load_scene(tmp_path).views, views[:2] + views[4:])
    write_json(tmp_path / "transforms_val.json", blender(orbit(names=["test/r_0.png"])))
    with pytest.raises(ViewgapError, match="more than once"):
        load_scene(tmp_path)


def test_files_in_different_frames_are_not_joined(tmp_path):
    views = blender_scene(tmp_path)
    write_json(tmp_path / "transforms_val.json", blender(views[2:4]) | {"applied_scale": 2})
    with pytest.raises(ViewgapError, match="differ in applied_transform or applied_scale"):
        load_scene(tmp_path)


def test_blender_poses_need_no_photos(tmp_path):
    scene = load_scene(write_json(tmp_path / "transforms_train.json", blender(orbit(3))))
    np.testing.assert_allclose(scene.views[2].camera.centre, orbit(3)[2].camera.centre)


@pytest.mark.parametrize("grey", [0, 1])
def test_blenders_clear_pixels_take_the_background(tmp_path, grey):
    blender_scene(tmp_path)
    Image.new("RGBA", (32, 24), (9, 99, 199, 0)).save(tmp_path / "val/r_1.png")
    photos = Photos(load_scene(tmp_path), PhotoSettings(background=(grey,) * 3))
    assert (photos.load("val/r_1.png") == 255 * grey).all()


@pytest.mark.parametrize(
    ("top", "frame", "expected"),
    [
        ({"camera_angle_y": 2 * atan(0.25)}, {}, (32, 48, 16, 12)),
        ({"camera_angle_x": None, "y_fov": 90}, {}, (12, 12, 16, 12)),
        ({"fl_x": 50, "cx": 15, "w": 32.0, "h": 24.0, "aabb_scale": 16}, {}, (50, 50, 15, 12)),
        ({"fl_x": 50, "scale": 0.3}, {"camera_angle_x": np.pi / 2}, (16, 16, 16, 12)),
        ({}, {"fl_x": 40, "fl_y": 41, "cy": 9}, (40, 41, 16, 9)),
    ],
)
def test_instant_ngps_ways_to_give_intrinsics(tmp_path, top, frame, expected):
    content = blender(orbit(1)) | top
    content["frames"][0] |= frame
    write_photos(tmp_path, orbit(1))
    camera = load_scene(write_json(tmp_path / "transforms.json", content)).views[0].camera
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx(expected)


@pytest.mark.parametrize("extra", [{}, {"fl_x": 32}])
def test_a_size_left_out_does_not_follow_reduced_photos(tmp_path, extra):
    write_json(tmp_path / "transforms.json", blender(orbit(1)) | extra)
    write_photos(tmp_path, orbit(1))
    write_photos(tmp_path / "images_2", orbit(1), (16, 12))
    photos = Photos(load_scene(tmp_path, "images_2"), PhotoSettings())
    assert photos.camera("0000.png").fx == pytest.approx(16)


def llff(root, views, dtype=float):
    """As LLFF makes it from COLMAP: the inverse pose, with columns y, x, -z, t."""
    rows = []
    for c in (view.camera for view in views):
        pose = np.linalg.inv(np.block([[c.rotation, c.translation[:, None]], [np.eye(4)[3]]]))[:3]
        matrix = np.column_stack([pose[:, [1, 0, 2, 3]] * [1, 1, -1, 1], [c.height, c.width, c.fx]])
        rows.append([*matrix.ravel(), 0.5, 9])
    np.save(root / "poses_bounds.npy", np.array(rows, dtype))
    return root / "poses_bounds.npy"


@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_llff_pairs_rows_with_sorted_photos(tmp_path, dtype):
    views = orbit(names=["IMG_10.JPG", "IMG_9.JPG", "a.png"])
    llff(tmp_path, views, dtype)
    write_photos(tmp_path / "images", [*views, *orbit(names=["._a.png"])])
    (tmp_path / "images/Thumbs.db").touch()
    assert_same_views(load_scene(tmp_path).views, views)
    write_photos(tmp_path / "images", orbit(1))
    with pytest.raises(ViewgapError, match=r"has 3 poses and .*images has 4 photos"):
        load_scene(tmp_path)


def test_llffs_reduced_photos_have_names_of_their_own(tmp_path):
    views = orbit(names=["image000.png", "image001.png"])
    llff(tmp_path, views)
    assert load_scene(tmp_path).names == ("00000", "00001")
    write_photos(tmp_path / "images_4", views, (8, 6))
    photos = Photos(load_scene(tmp_path, "images_4"), PhotoSettings())
    assert photos.camera("image001.png").fx == 8


def test_real_llff_cameras_face_their_subject_at_their_depth_bounds(data):
    cameras = [view.camera for view in load_scene(data / "poses/gold_cape").views]
    across = np.array([np.eye(3) - np.outer(c.forward, c.forward) for c in cameras])
    pull = np.einsum("nij,nj->i", across, [c.centre for c in cameras])
    subject = np.linalg.solve(across.sum(axis=0), pull)
    depths = np.array([(subject - c.centre) @ c.forward for c in cameras])
    near, far = np.load(data / "poses/gold_cape/poses_bounds.npy")[:, 15:].T
    assert len(cameras) == 119
    assert ((0.7 * near < depths) & (depths < 1.3 * far)).all()


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.zeros((3, 16)), "17 floats"), (np.array([{}]), "not a whole array of numbers")],
)
def test_other_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "poses_bounds.npy", array)
    with pytest.raises(ViewgapError, match=message):
        load_scene(tmp_path)


def test_an_array_larger_than_its_file_is_refused(tmp_path):
    file = llff(tmp_path, orbit(2))
    file.write_bytes(file.read_bytes().replace(b"(2, 17), }" + b" " * 9, b"(2000000000, 17), }"))
    with pytest.raises(ViewgapError, match="incomplete"):
        load_scene(file)


@pytest.mark.parametrize("form", ["llff", "blender"])
def test_damage_gives_a_sound_scene_or_a_message(tmp_path, form):
    views = blender_scene(tmp_path)
    file = llff(tmp_path, views[:2]) if form == "llff" else tmp_path / "transforms_val.json"
    whole = file.read_bytes()
    for content in damaged(whole, 200):
        file.write_bytes(content)
        with suppress(ViewgapError):
            assert np.isfinite([numbers(view.camera) for view in load_scene(file).views]).all()
            assert len(content) == len(whole)
