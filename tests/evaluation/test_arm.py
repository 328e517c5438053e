import json
import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

import viewgap
from tests.tiny import write_scene
from viewgap.evaluation.arm import score_arm
from viewgap.evaluation.scorer import Scorer
from viewgap.external.provenance import Provenance
from viewgap.methods.base import Model
from viewgap.metrics.scoring import Scoring
from viewgap.results.arm import Arm
from viewgap.results.folder import ResultFolder
from viewgap.results.records import MethodRecord
from viewgap.scene.photos import Photos
from viewgap.spec.progress import silent
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backend import Rendering

BACKENDS = ["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("gsplat", "cuda"))]


@pytest.mark.parametrize("arm", ["interp", "extrap"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_bonsai_models_get_their_known_scores(data, tmp_path, backend, arm):
    if backend == "gsplat":
        pytest.importorskip("gsplat")
    scene, model = data / "scenes" / "bonsai", data / "models" / f"bonsai-{arm}"
    result = viewgap.evaluate(
        scene,
        split=viewgap.split(scene),
        arm=arm,
        model=model / "point_cloud.ply",
        output=tmp_path,
        backend=backend,
        metrics="psnr,ssim",
    )
    known = json.loads((model / "scores.json").read_text())["views"]
    assert [view.name for view in result.views] == sorted(known)
    for view in result.views:
        wanted = known[view.name]
        assert view.psnr == pytest.approx(wanted["psnr"], abs=0.01), view.name
        assert view.ssim == pytest.approx(wanted["ssim"], abs=0.0005), view.name
        assert view.psnr_by_sh_degree[0] == pytest.approx(wanted["psnr_sh0"], abs=0.01), view.name
        assert view.psnr_by_sh_degree[3] == view.psnr
    assert result.mean.psnr == pytest.approx({"interp": 21.652, "extrap": 17.432}[arm], abs=0.01)

    pictures = list(model.glob("*.png"))
    assert len(pictures) == 2
    for picture in pictures:
        ours = Image.open(ResultFolder(tmp_path).render(f"{picture.stem}.JPG"))
        assert peak_signal_noise_ratio(np.asarray(Image.open(picture)), np.asarray(ours)) > 55


class Flat(Model):
    """A model without SH that renders one value everywhere."""

    def __init__(self, value):
        self.value = value

    def render(self, camera, sh_degree=None, depth=True):
        colour = torch.full((camera.height, camera.width, 3), self.value)
        return Rendering(colour, colour[..., 0])


def score(path, value, folder=None):
    scene = viewgap.load_scene(path)
    photos, arm = Photos(scene, PhotoSettings()), Arm(viewgap.split(scene), "interp")
    scorer = Scorer(Scoring(("psnr", "ssim")), torch.device("cpu"), silent)
    return score_arm(
        Flat(value), Provenance(MethodRecord(name="flat")), photos, arm, scorer, folder
    )


def test_a_perfect_render_gives_null_and_no_mean_of_the_rest(tmp_path):
    scene, folder = write_scene(tmp_path / "scene"), ResultFolder(tmp_path / "out")
    Image.new("RGB", (32, 24), "white").save(scene / "images" / "008.png")
    result = score(scene, 1.7, folder)
    assert [view.psnr is None for view in result.views] == [False, True]
    assert result.views[1].ssim == pytest.approx(1)
    assert result.mean.psnr is None
    assert result.mean.reasons["psnr"].startswith("008.png: the render equals the photo")
    assert result.mean.psnr_by_sh_degree == ()
    assert folder.load() == result


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_render_that_is_not_finite_is_an_error(tmp_path, value):
    folder = ResultFolder(tmp_path / "out")
    with pytest.raises(viewgap.ViewgapError, match=r"000\.png holds NaN"):
        score(write_scene(tmp_path / "scene"), value, folder)
    assert not folder.result.exists()


def test_coverage_and_starting_points_are_recorded(tmp_path):
    scene = write_scene(tmp_path, tracks=True)
    faint, solid = score(scene, 0.4), score(scene, 0.6)
    assert (faint.views[0].uncovered, solid.views[0].uncovered) == (1, 0)
    assert solid.views[1].path_distance == pytest.approx(8 * np.sin(np.pi / 16))
    assert (solid.points.policy, solid.points.total, solid.points.unsupported) == (None, 60, 0)


def test_memory_does_not_grow_with_the_photos(tmp_path, monkeypatch):
    # With several threads, the peak depends on how SSIM's strips happen to overlap.
    monkeypatch.setattr("viewgap.metrics.pixels.MOST_THREADS", 1)
    peaks = []
    for count in (16, 16, 160):
        scene = write_scene(tmp_path / str(len(peaks)), count)
        for photo in (scene / "images").iterdir():
            Image.new("RGB", (400, 300)).save(photo, compress_level=1)
        tracemalloc.start()
        score(scene, 0.5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The first pass pays for imports. Keeping the 18 further photos would take 18 of these.
    assert peaks[2] - peaks[1] < 4 * (400 * 300 * 3)
