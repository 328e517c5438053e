import numpy as np
import pytest
from PIL import Image

from tests.scene.builders import colmap_scene, orbit, transforms, write_json, write_photos
from tests.scene.test_photos import one_photo, tagged, view
from viewgap.scene.load import load_scene
from viewgap.scene.model import Lens
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import PhotoSettings

DISC = np.hypot(*np.ogrid[-20:28, -40:24]) < 18
WHITE = DISC * np.uint8(255)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.jpg.png", WHITE),
        ("a.png", DISC),
        ("A.PNG", DISC.astype(np.uint8)),
        ("a.mask.png", DISC.astype(np.uint16)),
        ("a_mask.png", np.dstack([WHITE * 0, WHITE, WHITE * 0])),
        ("a.png", np.dstack([np.full_like(WHITE, 255), WHITE])),
        ("a.jpg", WHITE),
    ],
)
def test_masks_as_tools_name_and_save_them(tmp_path, name, image):
    save(tmp_path / "masks" / name, image)
    np.testing.assert_array_equal(one_photo(tmp_path, WHITE, name="a.jpg").mask("a.jpg"), DISC)


@pytest.mark.parametrize("max_size", [None, 32])
@pytest.mark.parametrize("scale", [1, 3])
def test_a_mask_goes_through_its_photos_lens_and_size(tmp_path, max_size, scale):
    save(tmp_path / "masks/a.png", WHITE.repeat(scale, 0).repeat(scale, 1))
    views = view((64, 48), Lens("SIMPLE_RADIAL", (0.8,)))
    photos = one_photo(tmp_path, WHITE, views, max_size=max_size)
    mask = photos.mask("a.png")
    assert (mask != (photos.load("a.png")[..., 0] >= 128)).sum() <= (0 if scale == 1 else 2)
    assert max_size or (mask != DISC).sum() > 50


@pytest.mark.parametrize("upright", [True, False])
def test_a_mask_lies_on_a_turned_photo(tmp_path, upright):
    turned = np.rot90(DISC, -1)
    save(tmp_path / "masks/a.png", turned if upright else DISC, **({} if upright else tagged(6)))
    photos = one_photo(tmp_path, WHITE, view((48, 64), name="a.jpg"), "a.jpg", tagged(6))
    np.testing.assert_array_equal(photos.mask("a.jpg"), turned)


def test_a_frame_names_its_mask_and_one_without_is_told(tmp_path, caplog):
    views = orbit(3, (64, 48))
    content = transforms(views)
    content["frames"][0]["mask_path"] = "sky\\any.png"
    content["frames"][1]["mask_path"] = "sky/lost.png"
    write_photos(tmp_path / "images", views)
    save(tmp_path / "sky/any.png", DISC)
    photos = Photos(load_scene(write_json(tmp_path / "transforms.json", content)), PhotoSettings())
    np.testing.assert_array_equal(photos.mask("0000.png"), DISC)
    assert photos.mask("0002.png") is None
    assert "no mask for '0002.png'" in caplog.text
    with pytest.raises(ViewgapError, match=r"lost\.png: No such file"):
        photos.check(["0001.png"])


def test_reduced_photos_take_reduced_masks_in_their_subfolders(tmp_path):
    views = orbit(names=["cam0/1.png", "cam1/1.png"])
    colmap_scene(tmp_path, views)
    for folder in ("images_2", "masks", "masks_2"):
        write_photos(tmp_path / folder, views)
    assert load_scene(tmp_path).views[1].mask == tmp_path / "masks/cam1/1.png"
    assert load_scene(tmp_path, "images_2").views[1].mask == tmp_path / "masks_2/cam1/1.png"


@pytest.mark.parametrize(
    ("image", "message"), [(DISC.T, "not the shape of its photo"), (WHITE * 0, "whole photo")]
)
def test_a_mask_that_cannot_be_right_is_refused(tmp_path, image, message):
    save(tmp_path / "masks/a.png", image)
    with pytest.raises(ViewgapError, match=message):
        one_photo(tmp_path, WHITE).mask("a.png")


def test_the_digest_follows_the_mask(tmp_path):
    digests = {one_photo(tmp_path, WHITE).digest(["a.png"])}
    for mask in (DISC, ~DISC):
        save(tmp_path / "masks/a.png", mask)
        digests.add(one_photo(tmp_path, WHITE).digest(["a.png"]))
    assert len(digests) == 3
