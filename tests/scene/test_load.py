import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.scene.builders import (
    cameras_json,
    colmap_scene,
    damaged,
    orbit,
    random_points,
    transforms,
    with_camera,
    write_cloud,
    write_json,
    write_photos,
)
from tests.scene.test_colmap import assert_same_views, numbers
from viewgap.scene.colmap import write_model
from viewgap.scene.load import load_scene
from viewgap.scene.model import Lens
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import PhotoSettings

pytestmark = pytest.mark.filterwarnings("error")
JSON_FORMATS = {"transforms.json": transforms, "cameras.json": cameras_json}


def write_any(root, form, views):
    if form == "colmap":
        write_model(root / "sparse/0", views, None)
    else:
        write_json(root / form, JSON_FORMATS[form](views))
    return root


every_format = pytest.mark.parametrize("form", ["colmap", *JSON_FORMATS])


@every_format
@pytest.mark.parametrize("photos", [True, False])
def test_formats_agree(tmp_path, form, photos):
    views = orbit(names=["cam1/1.png", "cam0/1.png", "cam0/a.b.c.png"])
    if photos:
        write_photos(tmp_path / "images", views)
    scene = load_scene(write_any(tmp_path, form, views))
    assert_same_views(scene.views, views)
    assert (scene.name, scene.root, scene.points) == (tmp_path.name, tmp_path, None)
    assert scene.photo_folder == (tmp_path / "images" if photos else None)
    assert scene.views[0].photo == (tmp_path / "images/cam0/1.png" if photos else None)


@pytest.mark.parametrize("place", ["sparse/0", "sparse", "sparse/1", "colmap/sparse/0", "."])
def test_a_model_is_found_from_the_root_its_folder_or_its_files(tmp_path, place):
    write_model(tmp_path / place, orbit(2), random_points())
    write_photos(tmp_path / "images", orbit(2))
    model = tmp_path / place
    for path in (tmp_path, model, model / "cameras.bin", model / "points3D.bin"):
        scene = load_scene(path)
        assert (scene.root, scene.views[1].photo) == (tmp_path, tmp_path / "images/0001.png")


def test_relative_paths_and_links_keep_the_scenes_name(tmp_path, monkeypatch):
    root = colmap_scene(tmp_path / "my [scene]")
    (root / "sparse").rename(tmp_path / "elsewhere")
    (root / "sparse").symlink_to(tmp_path / "elsewhere")
    monkeypatch.chdir(root)
    for path in (".", "sparse/0", "images/.."):
        assert (load_scene(path).name, load_scene(path).root) == ("my [scene]", root)


def test_a_choice_between_pose_files_is_told(tmp_path, caplog):
    caplog.set_level("INFO")
    write_any(write_any(tmp_path, "colmap", orbit(2)), "transforms.json", orbit(3))
    assert len(load_scene(tmp_path).views) == 2
    assert "transforms.json instead" in caplog.text
    assert len(load_scene(tmp_path / "transforms.json").views) == 3


def test_a_list_called_images_txt_is_not_a_model(tmp_path):
    (write_any(tmp_path, "transforms.json", orbit(3)) / "images.txt").write_text("0000.png\n")
    assert len(load_scene(tmp_path).views) == 3


@every_format
def test_images_picks_a_folder(tmp_path, form):
    root = write_any(tmp_path / "scene", form, orbit(2))
    for folder in (root / "images_4", tmp_path / "outside"):
        write_photos(folder, orbit(2))
    assert load_scene(root, "images_4").views[0].photo == root / "images_4/0000.png"
    assert load_scene(root, tmp_path / "outside").views[0].photo == tmp_path / "outside/0000.png"
    with pytest.raises(ViewgapError, match="no photo folder images_8"):
        load_scene(root, "images_8")


@pytest.mark.parametrize(
    ("written", "files", "name", "photo"),
    [
        ("images\\a.png", ["images/a.png"], "a.png", "images/a.png"),
        ("./train/r_0", ["train/r_0.png"], "r_0.png", "train/r_0.png"),
        ("train/1.png", ["train/1.png", "train/1.png.png", "train/1.jpg"], "1.png", "train/1.png"),
        ("images/a.JPG", ["images/a.jpg", "images/a.png"], "a.JPG", "images/a.jpg"),
        ("images/a.JPG", ["images/a.png"], "a.JPG", "images/a.png"),
        ("images/a.b", ["images/a.b.png", "images/a.png"], "a.b.png", "images/a.b.png"),
        ("images/\u00e9.png", ["images/e\u0301.png"], "\u00e9.png", "images/e\u0301.png"),
        ("images/a.jpg", ["images/a.jpg.png", "images/._a.jpg"], "a.jpg", None),
        ("images/a", ["images/a.jpg", "images/a.png"], "a", None),
        ("a.png", ["a.png"], "a.png", "a.png"),
        ("../photos/a.png", ["../photos/a.png"], "a.png", "../photos/a.png"),
        ("/another/machine/images/a.png", ["images/a.png"], "a.png", "images/a.png"),
        ("D:\\capture\\images\\a.png", ["images/a.png"], "a.png", "images/a.png"),
    ],
)
def test_spellings_of_a_photo_path(tmp_path, written, files, name, photo):
    root = tmp_path / "scene"
    write_json(root / "transforms.json", transforms(orbit(names=[written]), prefix=""))
    write_photos(root, orbit(names=files))
    (view,) = load_scene(root).views
    assert (view.name, view.photo) == (name, photo and (root / photo).resolve())


@pytest.mark.parametrize("name", ["000001", "000001.jpg"])
def test_cameras_json_names_a_reduced_photo_with_or_without_its_extension(tmp_path, name):
    write_any(tmp_path, "cameras.json", orbit(names=[name]))
    write_photos(tmp_path / "images", orbit(names=["000001.jpg"]), (16, 12))
    camera = Photos(load_scene(tmp_path), PhotoSettings()).camera("000001.jpg")
    assert (camera.fx, camera.cx, camera.cy) == (16, 8, 6)


def test_a_mask_does_not_stand_in_for_one_lost_photo(tmp_path):
    write_any(tmp_path, "colmap", orbit(names=["a.jpg", "b.jpg", "c.jpg"]))
    write_photos(tmp_path / "images", orbit(names=["a.jpg", "a.png", "b.png", "c.JPG"]))
    found = [view.photo and view.photo.name for view in load_scene(tmp_path).views]
    assert found == ["a.jpg", None, "c.JPG"]


@every_format
def test_photos_without_poses_are_listed(tmp_path, form, caplog):
    write_any(tmp_path, form, orbit(names=["cam/a.jpg", "cam/b.jpg"]))
    others = ["cam/._c.jpg", "cam/a.png", "cam/a_depth_0001.jpg", "previews/a.jpg"]
    write_photos(tmp_path / "images", orbit(names=["cam/a.jpg", "cam/b.jpg", *others]))
    load_scene(tmp_path)
    assert not caplog.text
    write_photos(tmp_path / "images", orbit(names=["cam/c.JPG"]))
    assert len(load_scene(tmp_path).views) == 2
    assert "no pose for 1 of the photos" in caplog.text
    assert "left out: 'cam/c.JPG'." in caplog.text


def test_two_views_never_share_a_photo(tmp_path):
    write_any(tmp_path, "colmap", orbit(names=["a.jpg", "a.png"]))
    write_photos(tmp_path / "images", orbit(names=["a.png"]))
    assert [view.photo for view in load_scene(tmp_path).views] == [None, tmp_path / "images/a.png"]


@every_format
@pytest.mark.parametrize(
    "name", ["../../../x.png", "a/../../../x.png", "..\\..\\..\\x.png", "", "a\x1b.png", "a" * 2000]
)
def test_unsafe_names_are_refused(tmp_path, form, name):
    views = orbit(names=["ok.png", name])
    write_any(tmp_path, form, views)
    if form == "transforms.json":
        write_json(tmp_path / form, transforms(views, prefix=""))
    with pytest.raises(ViewgapError, match="Name photos relative to one folder"):
        load_scene(tmp_path)


def test_absolute_names_become_relative(tmp_path):
    folder = tmp_path / "photos"
    write_photos(folder, orbit(names=["cam0/1.png", "cam1/1.png"]))
    views = orbit(names=[f"{folder}/cam0/1.png", f"{folder}/cam1/1.png"])
    scene = load_scene(write_any(tmp_path / "scene", "colmap", views))
    assert (scene.names, scene.photo_folder) == (("cam0/1.png", "cam1/1.png"), folder)
    mixed = write_any(tmp_path / "mixed", "colmap", [*views, *orbit(1)])
    with pytest.raises(ViewgapError, match="leaves the folder"):
        load_scene(mixed)


@every_format
def test_repeated_names_are_refused(tmp_path, form):
    with pytest.raises(ViewgapError, match=r"'a\.png' more than once"):
        load_scene(write_any(tmp_path, form, orbit(names=["a.png", "b.png", "./a.png"])))


@pytest.mark.parametrize("form", JSON_FORMATS)
@pytest.mark.parametrize("change", [np.nan, 1.05, -1])
def test_poses_that_are_not_rigid_are_refused(tmp_path, form, change):
    views = orbit(1)
    write_any(tmp_path, form, with_camera(views, rotation=views[0].camera.rotation * change))
    with pytest.raises(ViewgapError, match=r"pose of '0000\.png'"):
        load_scene(tmp_path)


def test_a_transposed_matrix_is_refused(tmp_path):
    content = transforms(orbit(1))
    frame = content["frames"][0]
    frame["transform_matrix"] = np.transpose(frame["transform_matrix"]).tolist()
    with pytest.raises(ViewgapError, match="pose of"):
        load_scene(write_json(tmp_path / "transforms.json", content))


def test_rounded_rotations_do_not_move_the_centre(tmp_path):
    (entry,) = cameras_json(orbit(3)[:1])
    entry |= {"rotation": np.round(entry["rotation"], 3).tolist(), "position": [5e6, 4e5, 30]}
    (view,) = load_scene(write_json(tmp_path / "cameras.json", [entry])).views
    np.testing.assert_allclose(view.camera.centre, [5e6, 4e5, 30], atol=1e-6, rtol=0)


def test_applied_transform_is_recorded_and_the_frame_is_kept(tmp_path):
    applied = np.eye(4)
    applied[:3] = np.column_stack([Rotation.random(random_state=1).as_matrix(), [1, 2, 3]])
    content = transforms(orbit(2), applied) | {"ply_file_path": "cloud.ply"}
    write_cloud(tmp_path / "cloud.ply", random_points())
    scene = load_scene(write_json(tmp_path / "any name.json", content))
    in_colmap, in_file = ([*views[0].camera.centre, 1] for views in (orbit(2), scene.views))
    np.testing.assert_allclose(in_file, applied @ in_colmap)
    np.testing.assert_allclose(scene.world_to_colmap @ in_file, in_colmap)
    np.testing.assert_array_equal(scene.points.positions, random_points().positions)


def test_applied_scale_follows_applied_transform(tmp_path):
    applied = np.eye(4)
    applied[:3] = np.column_stack([Rotation.random(random_state=1).as_matrix(), [1, 2, 3]])
    content = transforms(orbit(2), applied) | {"applied_scale": 0.25}
    for frame in content["frames"]:
        for row in frame["transform_matrix"][:3]:
            row[3] *= 0.25
    scene = load_scene(write_json(tmp_path / "transforms.json", content))
    undone = scene.world_to_colmap[:3] @ [*scene.views[0].camera.centre, 1]
    np.testing.assert_allclose(undone, orbit(2)[0].camera.centre)


def test_points_are_read_on_first_use(tmp_path):
    content = transforms(orbit(2)) | {"ply_file_path": "lost.ply"}
    scene = load_scene(write_json(tmp_path / "transforms.json", content))
    with pytest.raises(ViewgapError, match=r"lost\.ply: No such file"):
        _ = scene.points


def test_a_frame_overrides_the_files_intrinsics(tmp_path):
    content = transforms(orbit(2)) | {"fl_x": 77, "k1": 0.1, "w": 32.0}
    content["frames"][0] |= {"k1": 0}
    del content["frames"][1]["fl_x"], content["frames"][1]["w"]
    first, second = load_scene(write_json(tmp_path / "transforms.json", content)).views
    assert (first.camera.fx, first.lens) == (32, Lens())
    assert (second.camera.fx, second.lens) == (77, Lens("OPENCV", (0.1, 0, 0, 0)))


@pytest.mark.parametrize(
    ("fields", "lens"),
    [
        ({"k1": 1, "k2": 2, "p1": 3, "p2": 4}, Lens("OPENCV", (1, 2, 3, 4))),
        ({"k1": 1, "k3": 5}, Lens("FULL_OPENCV", (1, 0, 0, 0, 5, 0, 0, 0))),
        ({"distortion_params": [1, 2, 0, 0, 3, 4]}, Lens("OPENCV", (1, 2, 3, 4))),
        ({"camera_model": "OPENCV_FISHEYE", "k4": 4}, Lens("OPENCV_FISHEYE", (0, 0, 0, 4))),
        ({"camera_model": None, "is_fisheye": True}, Lens("OPENCV_FISHEYE", (0, 0, 0, 0))),
        ({"camera_model": " Pinhole"}, Lens()),
        ({"latlong": True}, Lens("EQUIRECTANGULAR", (0,) * 6)),
        ({"k4": 4}, Lens("nerfstudio OPENCV", (0, 0, 0, 4, 0, 0))),
    ],
)
def test_no_lens_coefficient_is_dropped(tmp_path, fields, lens):
    path = write_json(tmp_path / "transforms.json", transforms(orbit(1)) | fields)
    assert load_scene(path).views[0].lens == lens


@pytest.mark.parametrize("form", JSON_FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, form, encoding):
    text = json.dumps(JSON_FORMATS[form](orbit(2)), indent=1)
    (tmp_path / form).write_text(text, encoding, newline="\r\n")
    assert_same_views(load_scene(tmp_path / form).views, orbit(2))


@pytest.mark.parametrize("form", JSON_FORMATS)
def test_damaged_json_gives_a_sound_scene_or_a_message(tmp_path, form):
    write_photos(tmp_path / "images", orbit(2))
    file = write_any(tmp_path, form, orbit(2)) / form
    for content in damaged(file.read_bytes(), 300):
        file.write_bytes(content)
        with suppress(ViewgapError):
            assert np.isfinite([numbers(view.camera) for view in load_scene(file).views]).all()


FRAME = {"file_path": "./train/r_0", "transform_matrix": np.eye(4).tolist()}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("transforms.json", {"camera_angle_x": 40, "frames": [FRAME]}, "focal length"),
        ("transforms.json", {"fl_x": 40, "frames": [FRAME]}, "gives no w and h"),
        ("transforms.json", {"frames": [FRAME]}, "gives no fl_x or camera_angle_x"),
        ("transforms.json", {"frames": [{"file_path": "a"}]}, "frames.0.transform_matrix"),
        ("transforms.json", {"frames": []}, "lists no views"),
        ("transforms.json", {"frames": [{}] * 100_001}, "the limit is 100,000"),
        ("transforms.json", {"format": "viewgap.split"}, "no list of frames"),
        ("cameras.json", [{"img_name": "a"}], "0.width"),
        ("cameras.json", {}, "valid list"),
        ("transforms_train.json", {}, "no list of frames"),
        ("poses_bounds.npy", "", "not a whole array"),
        ("unzipped/transforms.json", {}, "there are in 'unzipped'"),
        ("notes.txt", "", "no camera poses found"),
    ],
)
def test_other_files_are_refused(tmp_path, name, content, message):
    write_json(tmp_path / name, content)
    with pytest.raises(ViewgapError, match=message):
        load_scene(tmp_path)


def test_a_path_that_does_not_exist(tmp_path):
    with pytest.raises(ViewgapError, match="nowhere does not exist"):
        load_scene(tmp_path / "nowhere")


def test_real_garden(data):
    scene = load_scene(data / "scenes/garden")
    assert (len(scene.views), scene.names[0]) == (185, "frame_00001.jpg")
    assert all(view.photo for view in scene.views)
    # Most points are in front of a camera, which they would not be with the axes wrong.
    camera = scene.views[0].camera
    depths = (scene.points.positions - camera.centre) @ camera.forward
    assert len(depths) == 27_046
    assert (depths > 0).mean() > 0.7


def test_splitting_imports_nothing_heavy(tmp_path):
    program = (
        "import sys, viewgap.scene.photos, viewgap.protocol.angles\n"
        "from viewgap.scene.load import load_scene\n"
        "from viewgap.protocol.split import make_split\n"
        "make_split(load_scene(sys.argv[1]))\n"
        "assert not {'cv2', 'scipy', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, colmap_scene(tmp_path)], check=True)
