"""The page in real Chromium."""

import os
import shutil

import pytest

from tests.report.stored import ODD, PHOTO

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    not CHROMIUM and os.environ.get("CI") != "true", reason="needs chromium on the PATH"
)
COLOUR = "id => [...document.getElementById(id).getContext('2d').getImageData(9, 9, 1, 1).data]"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "CI must install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, study):
    """Opens the page offline, and fails on any error or any request for another file."""
    url, trouble = (study[1] / "report.html").as_uri(), []

    def visit(width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or trouble.append(r.url))
        page.goto(url)
        return page

    yield visit
    assert not trouble


def sides(page):
    page.wait_for_selector("#slider[aria-busy=false]")
    return [
        (page.inner_text(f"#{side}-tag"), page.evaluate(COLOUR, side)[0])
        for side in ("left", "right")
    ]


def test_choosing_a_camera_or_a_point_shows_its_pictures(visit):
    page = visit()
    assert sides(page) == [("interp render", 5 * 28), ("extrap render", 5 * 20)]
    page.get_by_role("button", name="error").click()
    # Errors of 40 and 80 levels: 63% of the way along the ramp, and past its end.
    assert sides(page) == [("interp error", pytest.approx(219, abs=2)), ("extrap error", 252)]
    page.get_by_role("button", name="photo | extrap").click()
    page.locator("#map .extrap").first.click(force=True)
    assert sides(page) == [("photo", PHOTO), ("extrap render", 5 * 25)]
    assert page.inner_text("#caption").startswith("07.png\nextrap PSNR 25.00 dB")
    page.locator("#scatter .interp").last.click(force=True)
    assert sides(page) == [("photo", PHOTO), ("interp render", 5 * 26)]

    box = page.locator("#slider").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    divider = page.locator(".divider").bounding_box()
    assert divider["x"] == pytest.approx(box["x"] + box["width"] / 4, abs=3)

    page.select_option("#cell", label=f"garden · {ODD} [unverified] · paper")
    assert page.is_visible("#absent")
    assert page.is_hidden("#slider")


def test_on_a_phone_in_the_dark(visit):
    page = visit(340, color_scheme="dark", has_touch=True)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    style = "([at, key]) => getComputedStyle(document.querySelector(at))[key]"
    assert page.evaluate(style, ["body", "backgroundColor"]) == "rgb(18, 20, 23)"
    assert page.evaluate(style, [".plots text", "fill"]) == page.evaluate(style, ["body", "color"])
    page.locator("#map .interp").first.tap(force=True)
    assert page.inner_text("#caption bdi") == "00.png"
