import json
import re

import pytest
from typer.testing import CliRunner

from viewgap.cli.app import app
from viewgap.datasets.published import published

TABLES = published()
METHODS = {"Official 3DGS": "3dgs", "Mip-Splatting": "mip-splatting", "3DGS-MCMC": "3dgs-mcmc"}


@pytest.fixture(scope="module")
def paper(data):
    if not (file := data.parent / "paper.txt").is_file():
        pytest.skip(f"the paper's text is not at {file}")
    return file.read_text(encoding="utf-8").replace("\xa0", " ")


def lines(paper, number):
    """Each row of a table as (scene, the whole line, its numbers but for ranks and tallies)."""
    body = paper.partition(f"\nTable {number}: ")[2].split("\n\n")[1].replace("$-$", "-")
    scene = None
    for line in body.splitlines():
        scene = line.partition("\t")[0].strip("⋆†") or scene
        if TABLES.scene(scene):
            yield scene, line, [float(n) for n in re.findall(r"-?\d*\.\d+", line)]


def numbers(paper, number):
    return [(scene, *values) for scene, _, values in lines(paper, number)]


def of(rows, number):
    return [row for row in rows if row.table == f"Table {number}"]


@pytest.mark.parametrize(("number", "count"), [(2, 18), (3, 30), (6, 9)])
def test_psnr(paper, number, count):
    rows = of(TABLES.psnr, number)
    assert len(rows) == count
    for r, (scene, line, values) in zip(rows, lines(paper, number), strict=True):
        ours = (r.interp, r.interp_std, r.extrap, r.extrap_std, r.gap, r.gap_std)
        assert (r.scene, [value for value in ours if value is not None]) == (scene, values)
        assert r.method == METHODS.get(line.split("\t")[1], "ngp")
        assert r.seeds == (3 if "pm" in line else 1)


def test_the_other_tables(paper):
    t = TABLES
    assert numbers(paper, 4) == [(r.scene, r.mean, r.std, r.least, r.most) for r in t.sectors]
    assert numbers(paper, 5) == [(r.scene, r.gap_sh0, r.gap_sh3) for r in t.harmonics]
    assert [(int(line.split("\t")[3]), "⋆" in line) for _, line, _ in lines(paper, 5)] == [
        (r.diffuse_percent, r.sh_hurts_extrap) for r in t.harmonics
    ]
    assert [(r.scene, r.added, r.advantage) for r in t.selection] == [
        (scene, *pair)
        for scene, *row in numbers(paper, 7)
        for pair in zip((1, 3, 5, 8), row, strict=True)
    ]
    assert numbers(paper, 8) == [
        (r.scene, *r.psnr, r.gap, *r.ssim, *r.lpips) for r in of(t.metrics, 8)
    ]
    assert [(s, int(line.split("\t")[1]), *gap) for s, line, gap in lines(paper, 11)] == [
        (r.scene, r.shared, r.gap) for r in t.same_image
    ]
    assert [row[:-1] for row in numbers(paper, 12)] == [
        (r.scene, *r.psnr, r.gap, *r.ssim) for r in of(t.metrics, 12)
    ]
    for number, method in ((13, "mvsplat"), (14, "depthsplat")):
        rows = [r for r in of(t.feed_forward, number) if r.method == method]
        assert numbers(paper, number) == [(r.scene, *r.gaps, r.gap, r.gap_std) for r in rows]


def test_what_is_not_by_scene(paper):
    text = paper.replace("$-$", "-").replace(r"$2^{\circ}$", "2°").replace("†", "")
    for r in TABLES.regularisers:
        assert f"\n{r.label}\t{r.change:+.2f}\t{r.improved}/{r.scenes}\t" in text
    for r in TABLES.in_domain:
        assert f"{r.method} {r.gap:+} db ({r.interp}/{r.extrap})" in text.lower()
    outdoor, indoor = re.search(r"5 outdoor: (.*?); 4 indoor: (.*?)\)", text).groups()
    for names, photos in ((outdoor, "images_4"), (indoor, "images_2")):
        assert [scene.name for scene in TABLES.scenes if scene.photos == photos] == names.split(
            ", "
        )


def test_the_command():
    def baselines(*words):
        return CliRunner().invoke(app, ["baselines", *words])

    assert len(json.loads(baselines("--json").stdout)["scenes"]) == 16
    garden = json.loads(baselines("Garden", "--json").stdout)
    assert [row["gap"] for row in garden["psnr"]] == [3.63, 4.35, 3.89, 2.39]
    assert re.search(r"Published.*ngp +Table 6 +24.47 +22.08 +\+2.39", baselines().stdout, re.S)
    unknown = baselines("lego")
    assert unknown.exit_code == 2
    assert "no scene 'lego'" in unknown.stderr
