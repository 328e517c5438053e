"""The analyses, fed the paper's tables, against the figures in its text."""

import pytest

from tests.analysis.made_up import changed, findings, pair, scores, split
from viewgap.datasets.published import published

PAPER = published()


def table(name, method):
    rows = (row for row in PAPER.psnr if (row.table, row.method) == (name, method))
    return [pair(row.interp, row.extrap, method, of=split(row.scene)) for row in rows]


def test_the_mean_gap_of_table_3():
    mean = findings(*table("Table 3", "3dgs")).scenes[0]
    assert (mean.gap.count, mean.positive) == (10, 10)
    assert (mean.interp, mean.extrap, mean.gap.mean) == pytest.approx(
        (27.16, 21.32, 5.84), abs=0.005
    )


def test_ngp_in_table_6():
    ngp = findings(*table("Table 6", "ngp")).scenes[0]
    assert (ngp.gap.mean, *ngp.interval) == pytest.approx((3.73, 2.14, 5.33), abs=0.005)
    assert ngp.sign_test_p == 2**-9 == pytest.approx(0.002, abs=5e-4)
    assert ngp.t_test_p == pytest.approx(6e-4, abs=1e-4)


def test_the_diffuse_share_of_table_5():
    pairs = []
    for row in PAPER.harmonics:
        interp, extrap = pair(of=split(row.scene))
        top = 19 if row.sh_hurts_extrap else 21
        curves = (20 + row.gap_sh0, top + row.gap_sh3), (20, top)
        means = [scores(curve[1], psnr_by_sh_degree=curve) for curve in curves]
        pairs.append([changed(interp, mean=means[0]), changed(extrap, mean=means[1])])
    *each, mean = findings(*pairs).harmonics
    shares = {row.scene: round(100 * row.diffuse_share) for row in each}
    assert shares == {row.scene: row.diffuse_percent for row in PAPER.harmonics}
    assert (mean.scene, round(100 * mean.diffuse_share), mean.sh_hurts_extrap) == (None, 62, 3)


@pytest.mark.parametrize(("source", "r"), [("Table 8", 0.90), ("Table 3", 0.93)])
def test_ngp_and_3dgs_find_the_same_scenes_hard(source, r):
    seed_0 = [pair(*row.psnr, of=split(row.scene)) for row in PAPER.metrics if row.table == source]
    (found,) = findings(*(seed_0 or table(source, "3dgs")), *table("Table 6", "ngp")).correlations
    assert (len(found.scenes), found.pearson) == (9, pytest.approx(r, abs=0.005))


def test_mip_splatting_and_3dgs_reverse_on_three_scenes():
    found = findings(*table("Table 3", "3dgs"), *table("Table 3", "mip-splatting")).reversals
    assert [row.scene for row in found] == ["bicycle", "garden", "kitchen"]
    assert {(row.interp.method, row.extrap.method) for row in found} == {("mip-splatting", "3dgs")}
    assert {(row.single_seed, row.seed_agreement) for row in found} == {(True, None)}


def test_the_ranks_of_table_3():
    methods = ("3dgs", "mip-splatting", "3dgs-mcmc")
    found = findings(*(each for method in methods for each in table("Table 3", method))).ranks
    ranks = {(row.scene, row.method): (row.interp, row.extrap) for row in found}
    assert [ranks["bicycle", method] for method in methods] == [(3, 1), (1, 2), (2, 3)]
    # At two decimals, two methods tie on this interp arm.
    assert [ranks["kitchen", method] for method in methods] == [(3, 1), (1, 3), (1, 2)]


def test_the_same_image_total_of_table_11():
    pairs = []
    for row in PAPER.same_image:
        of = split(row.scene, sector=range(5), interp=(*range(row.shared), *range(10, 15))[:5])
        pairs.append(pair(20 + row.gap, 20, of=of))
    total = findings(*pairs).same_image[-1]
    assert (total.shared, total.positive, total.gap.psnr) == (
        31,
        31,
        pytest.approx(5.81, abs=0.005),
    )


def test_published_figures_come_with_their_differences():
    garden = split("garden", sector=(1, 2, 3), rule="upright")
    pairs = [pair(method=name, of=garden, profile="gsplat") for name in ("3dgs", "copy", "mine")]
    row, copy = findings(*pairs, pair()).published
    assert (row.gap, row.published.gap, copy.published.gap) == (5, 3.63, 0.8)
    text = "; ".join(row.differences)
    for words in ("images at 48x32", "images_4", "gsplat", "(upright) is not", "30,000 steps"):
        assert words in text


def test_the_differences_cover_every_model_of_a_mixed_mean():
    garden = split("garden")
    pairs = pair(of=garden), pair(seed=1, of=garden, sh_degree=0)
    (row,) = findings(*pairs, mixed=["sh_degree"]).published
    assert "the SH degree is 0, not 3" in row.differences
