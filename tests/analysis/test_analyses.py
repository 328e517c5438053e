import math

import pytest
from scipy import stats

from tests.analysis.made_up import changed, findings, pair, scores, split
from viewgap.protocol.holdout import Rule


def sector(index, psnr, seed=0):
    of = split(sector=range(8 * index + 1, 8 * index + 4), part=(index, 3))
    return pair(30, psnr, seed=seed, of=of)


def with_views(arm, **values):
    views = [
        view.model_copy(update={key: each[i] for key, each in values.items()})
        for i, view in enumerate(arm.result.views)
    ]
    return changed(arm, views=views)


def test_seeds_and_sectors_are_kept_apart():
    seeds = [pair(30, psnr, seed=seed) for seed, psnr in enumerate((26, 25, 24))]
    report = findings(*seeds, sector(0, 31), sector(1, 28), sector(2, 25))
    (by_seed, _), (by_sector, _) = report.seeds, report.sectors
    assert (by_seed.gap.mean, by_seed.gap.sd, by_seed.gap_to_noise) == (5, 1, 5)
    half = 4.30265 / math.sqrt(3)
    assert by_seed.interval == pytest.approx((5 - half, 5 + half), abs=1e-4)
    assert (by_sector.gap.mean, by_sector.gap.sd, by_sector.positive) == (2, 3, 2)


def test_a_scene_counts_once_however_many_seeds_and_sectors_it_has():
    ring = [pair(30, 26), pair(30, 24, seed=1), sector(0, 10)]
    hall = [pair(30, 29 - 4 * seed, seed=seed, of=split("hall")) for seed in (0, 1)]
    mean = findings(*ring, *hall).scenes[0]
    assert (mean.gap.count, mean.gap.mean, mean.interval) == (2, 4, None)
    assert mean.gap_to_noise == pytest.approx(4 / (1.5 * math.sqrt(2)))
    assert findings(*ring, hall[0]).scenes[0].gap_to_noise is None


def test_seed_agreement_counts_the_pairs_that_reverse():
    a = [pair(*psnrs, "a", seed) for seed, psnrs in enumerate([(31, 20), (31, 20), (29.5, 20)])]
    b = [pair(*psnrs, "b", seed) for seed, psnrs in enumerate([(30, 23), (30, 19)])]
    (found,) = findings(*a, *b).reversals
    assert (found.interp.method, found.interp.lead, found.extrap.lead) == ("a", 0.5, 1)
    assert (found.single_seed, found.seed_agreement) == (False, pytest.approx(2 / 6))
    (found,) = findings(*a, b[0]).reversals
    assert (found.single_seed, found.seed_agreement) == (True, pytest.approx(2 / 3))
    assert not findings(a[0], pair(31, 22, "tied")).reversals


def test_seeds_that_score_alike_confirm_nothing():
    def scoring(interp, extrap, method, seed=0):
        arms = zip(pair(method=method, seed=seed), (interp, extrap), strict=True)
        return [changed(arm, mean=scores(psnr)) for arm, psnr in arms]

    deaf = [scoring(27.1, 20, "a", seed) for seed in range(3)]
    assert findings(*deaf).gaps[0].interp.psnr != 27.1  # By the last bit.
    tied = findings(*deaf, scoring(27.1, 21, "b"), scoring(27.1, 19, "c"))
    assert ([row.interp for row in tied.ranks], tied.reversals) == ([1, 1, 1], ())
    (found,) = findings(*deaf, scoring(26, 22, "b"), scoring(25, 23, "b", 1)).reversals
    assert found.single_seed


def test_angle_trends_within_scenes_and_pooled():
    psnrs = {"a": (30, 29, 31, 24, 20, 25), "b": (20, 22, 21, 19, 15, 12)}
    angles = {"a": (1, 3, 2, 9, 20, 7), "b": (4, 2, 2, 5, 15, 11)}
    pairs = []
    for scene, y in psnrs.items():
        for seed, noise in enumerate((-1, 1)):
            noisy = tuple(value + noise * i for i, value in enumerate(y))
            arms = pair(noisy[:3], noisy[3:], seed=seed, of=split(scene))
            x = angles[scene]
            pairs.append(
                [with_views(arms[0], angle_deg=x[:3]), with_views(arms[1], angle_deg=x[3:])]
            )
    a, b, pooled = findings(*pairs).angles
    x, y = angles["a"] + angles["b"], psnrs["a"] + psnrs["b"]
    assert pooled.both_arms.count == 12
    assert pooled.both_arms.pearson == pytest.approx(stats.pearsonr(x, y).statistic)
    assert pooled.both_arms.spearman == pytest.approx(stats.spearmanr(x, y).statistic)
    assert a.extrap_only.pearson == pytest.approx(stats.pearsonr(x[3:6], y[3:6]).statistic)
    assert pooled.mean_within_scene == pytest.approx(
        (a.both_arms.pearson + b.both_arms.pearson) / 2
    )


def test_distances_along_a_path_lead_and_are_never_pooled():
    assert Rule(name="segment", axis=(0, 1, 0)).leading == "path_distance"
    pairs = [
        [with_views(arm, path_distance=(1, 2, 6)) for arm in pair(of=split(scene, rule="segment"))]
        for scene in "ab"
    ]
    assert [(row.scene, row.extrap) for row in findings(*pairs).angles] == [("a", 3), ("b", 3)]


@pytest.mark.parametrize(("top", "share"), [(22, 0.5), (30, None), (31, None)])
def test_only_a_positive_gap_has_a_diffuse_share(top, share):
    interp, extrap = pair()
    means = scores(30, psnr_by_sh_degree=(27, 30)), scores(top, psnr_by_sh_degree=(23, top))
    (row,) = findings([changed(interp, mean=means[0]), changed(extrap, mean=means[1])]).harmonics
    assert (row.diffuse_share, row.sh_hurts_extrap) == (share, top < 23)


def test_the_controls():
    interp, extrap = pair((30, 28, 26), (25, 20, 24))
    extrap = with_views(extrap, uncovered=(0.1, 0.2, 0.6))
    report = findings([interp, extrap], pair(13, 12, "copy"))
    assert (report.same_image[0].shared, report.same_image[0].gap.psnr) == (1, 8)
    assert [(row.gap.psnr, row.baseline.gap.psnr) for row in report.copy_baseline] == [(5, 1)]
    assert [(row.interp.uncovered, row.extrap.uncovered) for row in report.support] == [
        (None, pytest.approx(0.3))
    ]
    assert not report.ranks
