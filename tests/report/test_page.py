import base64
import io
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from tests.analysis.made_up import result, split
from viewgap.protocol.angles import top_view
from viewgap.report.figures import camera_map
from viewgap.report.page import write_report
from viewgap.results.folder import ResultFolder
from viewgap.spec.errors import ViewgapError

PHOTO = 250
"""Every picture is flat. A photo has this level, and a render five times its view's PSNR."""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def images(self):
        for tag, attributes in self.elements:
            if tag == "img":
                data = base64.b64decode(attributes["src"].split(",")[1])
                yield attributes["alt"], np.asarray(Image.open(io.BytesIO(data)))


def stored(folder, of=None, size=(48, 32)):
    arms = []
    for arm in result("interp", (30, 28, 26), of, size), result("extrap", (25, 20, 24), of, size):
        arms.append(ResultFolder(folder / arm.arm))
        for view in arm.views:
            flat = [np.full((*size[::-1], 3), level, np.uint8) for level in (5 * view.psnr, PHOTO)]
            arms[-1].save_view(view.name, *flat)
        arm.save(arms[-1].result)
    return arms


def report(folder, **options):
    write_report(folder / "report.html", *stored(folder, **options))
    return Page(folder / "report.html")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return report(tmp_path_factory.mktemp("report"))


@pytest.mark.parametrize(
    "words",
    [
        "PSNR is 5.00 dB worse on a held-out sector",
        "PSNR (dB) 28.00 23.00 +5.00 SSIM 0.7000 0.5750 +0.1250 LPIPS n/a n/a n/a",
        "Angle 17.0° 22.0°",
        "LPIPS is n/a: the weights could not be had",
        "interp PSNR 28.00 dB, SSIM 0.7000 · 17.0° from training extrap PSNR 20.00 dB",
        "Median 09.png PSNR 24.00 dB, SSIM 0.6000 · 21.0° from training",
        "Each arm trains on 21 views and holds out 3",
        "Metric profile 3dgs Device cpu back end on a CPU Versions viewgap=0.1.0",
    ],
)
def test_the_page_says(page, words):
    assert words in page.text


def test_each_picture_is_the_one_that_its_label_names(page):
    levels = [(label, round(pixels.mean())) for label, pixels in page.images()]
    assert {level for label, level in levels if label.startswith("photo")} == {PHOTO}
    assert [(label, level / 5) for label, level in levels if "render" in label] == [
        ("extrap render of 08.png", 20),
        ("interp render of 08.png", 28),
        ("render of 00.png", 30),
        ("render of 08.png", 28),
        ("render of 16.png", 26),
        ("render of 07.png", 25),
        ("render of 09.png", 24),
        ("render of 08.png", 20),
    ]


def test_the_page_needs_no_other_file(page):
    links = [
        value
        for _, attributes in page.elements
        for key, value in attributes.items()
        if key.endswith(("src", "href"))
    ]
    assert links
    assert all(link.startswith(("data:", "#")) for link in links)


def test_the_map_marks_each_arms_views():
    ring = split()
    places = top_view(ring)
    every, interp, extrap, _ = camera_map(ring).axes[0].lines
    for line, names in (
        (every, places),
        (interp, ring.arms.interp.test),
        (extrap, ring.arms.extrap.test),
    ):
        np.testing.assert_array_equal(line.get_xydata(), [places[name] for name in names])


def test_names_stay_text(tmp_path, page):
    name = '"><em>$^_$ & {{ 1 }} 庭 '
    odd = report(tmp_path, of=split(scene=f"</title>{name}\udce9", prefix=name))
    assert [tag for tag, _ in odd.elements] == [tag for tag, _ in page.elements]
    assert f"</title>{name}\\udce9" in odd.text
    assert f"Best {name}00.png" in odd.text
    assert next(odd.images())[0] == f"photo of {name}08.png"


def test_arms_that_share_no_view(tmp_path):
    page = report(tmp_path, of=split(sector=(2, 3, 4)))
    assert "from both models" not in page.text
    assert len(list(page.images())) == 12


def test_large_pictures_are_reduced(tmp_path):
    shapes = {pixels.shape for _, pixels in report(tmp_path, size=(1200, 600)).images()}
    assert shapes == {(360, 720, 3)}


def test_the_same_results_give_the_same_bytes(tmp_path):
    arms = stored(tmp_path)
    for name in "ab":
        write_report(tmp_path / name, *arms)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_broken_render_is_named_and_the_old_page_kept(tmp_path):
    interp, extrap = stored(tmp_path)
    (tmp_path / "report.html").write_text("old")
    extrap.render("08.png").write_bytes(b"")
    with pytest.raises(ViewgapError, match=r"08\.png\.png cannot be read"):
        write_report(tmp_path / "report.html", interp, extrap)
    assert (tmp_path / "report.html").read_text() == "old"


def test_matplotlib_waits_until_a_page_is_written():
    code = "import sys, viewgap.report.page, viewgap.report.terminal; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "viewgap.report.page" in modules
    assert "matplotlib" not in modules
