import hashlib
import pickle
import shutil
import socket
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import lpips
import numpy as np
import pytest
import torch
from PIL import Image

from viewgap import ViewgapError
from viewgap.evaluation.scorer import Scorer
from viewgap.metrics import download, perceptual
from viewgap.metrics.network import read_weights
from viewgap.metrics.perceptual import URLS, Lpips
from viewgap.metrics.profiles import choose_profile
from viewgap.metrics.render import Render
from viewgap.metrics.scoring import Scoring
from viewgap.metrics.table import DEFAULT_METRICS
from viewgap.spec.progress import silent

pytestmark = pytest.mark.usefixtures("offline")

GREY = np.full((16, 16, 3), 128, np.uint8)


def scorer(named=None):
    return Scorer(Scoring(DEFAULT_METRICS, named), torch.device("cpu"), silent)


@pytest.fixture
def served(tmp_path):
    """A folder, and the address that it is served at."""
    (folder := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("profile", "black", "wanted"),
    [
        ("3dgs", None, (0.569182, 0.405096)),
        ("3dgs", -1, (0.568613, 0.421664)),
        ("gsplat", None, (0.721881, 0.137566)),
        ("nerfbaselines", None, (0.721881, 0.137566)),
        ("gsplat", 0, (0.725337, 0.135372)),
    ],
)
def test_known_distances(data, weights, alex_weights, device, profile, black, wanted):
    reference, *patches = (
        np.asarray(Image.open(data / "lpips" / f"ex_{name}.png")) for name in ("ref", "p0", "p1")
    )
    profile = choose_profile(profile)
    if black is not None:
        profile = profile.model_copy(update={"lpips_range": (black, 1)})
    file = weights if profile.lpips_net == "vgg" else alex_weights
    network = Lpips(profile, file, torch.device(device))
    assert [network(patch, reference) for patch in patches] == pytest.approx(wanted, abs=2e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["3dgs", "gsplat"])
def test_it_is_the_lpips_packages_number(weights, alex_weights, name):
    profile = choose_profile(name)
    net, (black, _) = profile.lpips_net, profile.lpips_range
    file = weights if net == "vgg" else alex_weights
    peer = lpips.LPIPS(net=net, pretrained=False, pnet_rand=True, verbose=False)
    linear = Path(lpips.__file__).parent / "weights" / "v0.1" / f"{net}.pth"
    peer.load_state_dict(read_weights(linear, ViewgapError), strict=False)
    stored = torch.load(file)
    peer.net.load_state_dict(
        {key: stored["features." + key.partition(".")[2]] for key in peer.net.state_dict()}
    )
    images = np.random.default_rng(0).integers(256, size=(2, 45, 70, 3), dtype=np.uint8)
    inputs = torch.tensor(images)[:, None].permute(0, 1, 4, 2, 3) / 255 * (1 - black) + black
    found = Lpips(profile, file, torch.device("cpu"))(*images)
    assert found == pytest.approx(peer(*inputs).item(), rel=1e-6)


def test_the_addresses_are_torchvisions():
    from torchvision.models import AlexNet_Weights, VGG16_Weights

    source = Path(perceptual.__file__).read_text()
    assert all(kind.IMAGENET1K_V1.url in source for kind in (AlexNet_Weights, VGG16_Weights))


def test_weights_are_downloaded_once_into_torchvisions_cache(weights, served, offline, capfd):
    folder, address = served
    name = f"vgg16-{hashlib.sha256(weights.read_bytes()).hexdigest()[:8]}.pth"
    shutil.copy(weights, folder / name)
    URLS["vgg"] = f"{address}/{name}"
    downloaded = scorer()
    (folder / name).unlink()
    assert downloaded.record == scorer().record == scorer(weights).record
    assert downloaded(Render(GREY), GREY).lpips == 0
    assert offline.with_name(name).exists()
    assert capfd.readouterr().out == ""


def test_a_refused_download_gives_null_with_the_reason(caplog, capfd):
    scores = scorer()(Render(GREY), GREY + 1)
    assert scores.lpips is None
    assert "--lpips-weights" in scores.reasons["lpips"]
    assert scores.psnr == pytest.approx(20 * np.log10(255))
    assert "without LPIPS" in caplog.text
    assert capfd.readouterr().out == ""


def test_a_server_that_never_answers_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(download, "ANSWER_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        URLS["vgg"] = f"http://127.0.0.1:{mute.getsockname()[1]}/vgg16-00.pth"
        assert "no answer" in scorer()(Render(GREY), GREY).reasons["lpips"]


def test_a_damaged_download_is_not_kept(served, offline):
    folder, address = served
    (folder / offline.name).write_text("Please sign in to this network")
    URLS["vgg"] = f"{address}/{offline.name}"
    assert "damaged" in scorer()(Render(GREY), GREY).reasons["lpips"]
    assert list(offline.parent.iterdir()) == []


def test_a_damaged_cache_gives_null_and_is_named(offline):
    offline.parent.mkdir(parents=True)
    offline.write_bytes(b"PK")
    assert str(offline) in scorer()(Render(GREY), GREY).reasons["lpips"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ([1, 2], "no features.0.weight"),
        ({"features.0.weight": torch.zeros(64, 3, 11, 11)}, "no features.0.weight"),
        ({"features.0.weight": torch.zeros(64, 3, 3, 3)}, "no features.0.bias"),
        ({"features.0.weight": torch.full((64, 3, 3, 3), torch.nan)}, "not finite"),
        ({"features.0.weight": Path("an object")}, "more than plain tensors"),
    ],
)
def test_a_bad_named_file_is_an_error(tmp_path, content, cause):
    if content is not None:
        torch.save(content, tmp_path / "mine.pth")
    with pytest.raises(ViewgapError, match=f"mine.pth.*{cause}"):
        scorer(tmp_path / "mine.pth")


def test_other_weights_of_the_right_shape_get_a_warning(weights, tmp_path, caplog):
    standard = scorer(weights)
    assert not caplog.text
    torch.save({k: v * 1.01 for k, v in torch.load(weights).items()}, tmp_path / "tuned.pth")
    assert scorer(tmp_path / "tuned.pth").record.lpips != standard.record.lpips
    assert "calibrated" in caplog.text


def test_photos_too_small_for_the_network_give_null(weights):
    assert "at least 16" in scorer(weights)(Render(GREY[:15]), GREY[:15]).reasons["lpips"]


@pytest.mark.parametrize("net", ["vgg", "alex"])
def test_only_published_bytes_are_read_on_trust(tmp_path, monkeypatch, net):
    def as_torch_2_16(file, weights_only, **options):
        if weights_only and not zipfile.is_zipfile(file):
            raise pickle.UnpicklingError("not in the zipfile format")
        return load(file, weights_only=weights_only, **options)

    load, published = torch.load, Path(lpips.__file__).parent / "weights" / "v0.1" / f"{net}.pth"
    monkeypatch.setattr(torch, "load", as_torch_2_16)
    assert len(read_weights(published, ViewgapError)) == 5
    (tmp_path / "other.pth").write_bytes(published.read_bytes() + b" ")
    with pytest.raises(ViewgapError, match="old format"):
        read_weights(tmp_path / "other.pth", ViewgapError)
