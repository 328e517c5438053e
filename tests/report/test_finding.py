import pytest

from tests.analysis.experiments import counted, folds
from tests.analysis.made_up import changed, findings, pair, scores, split


def sentence(interp, extrap, rule="paper"):
    a, b = pair(of=split(rule=rule))
    return findings([changed(a, mean=interp), changed(b, mean=extrap)]).finding


@pytest.mark.parametrize(
    ("interp", "extrap", "start"),
    [
        (scores(27.1, 0.5), scores(23.2, 0.9), "PSNR is 3.90 dB worse on a held-out sector than"),
        (scores(20), scores(21.5), "PSNR is 1.50 dB better on"),
        (scores(20), scores(20), "PSNR is the same on"),
        (scores(20), scores(20.004), "PSNR is the same on"),
        (scores(None, 0.9), scores(20, 0.8), "SSIM is 0.1000 worse on"),
        (scores(lpips=0.1), scores(lpips=0.3), "LPIPS is 0.2000 worse on"),
        (scores(20), scores(ssim=0.5), "There is no gap to report"),
    ],
)
def test_the_sentence_is_true(interp, extrap, start):
    assert sentence(interp, extrap).startswith(start)


def test_a_list_of_views_is_not_called_a_sector():
    assert "worse on the listed views than" in sentence(scores(25), scores(20), rule="holdout")


def test_scenes_are_averaged_and_methods_are_not():
    a = [pair(30, 27), pair(30, 25, of=split("hall"))]
    b = [pair(30, 24, "ngp"), pair(30, 24, "ngp", of=split("hall"))]
    tail = "on a held-out sector than on evenly held-out views, on average over 2 scenes"
    assert findings(*a, pair(12, 11, "copy")).finding == f"PSNR is 4.00 dB worse {tail}."
    assert (
        findings(*a, *b).finding
        == f"PSNR is 4.00 to 6.00 dB worse {tail}, depending on the method."
    )
    assert "from 1.00 dB better to 3.00 dB worse" in findings(a[0], pair(20, 21, "ngp")).finding


def test_the_paragraph_gives_the_four_items_and_the_profile():
    (paragraph,) = findings(pair((30, 28, 26), (25, 20, 24))).protocol
    for words in (
        "K = 3 of the N = 24 photos",
        "every 8th photo in name order",
        "by azimuth about the mean camera centre, from a start drawn with seed 42",
        "17.0° for interpolation and 22.0° for extrapolation",
        "profile '3dgs': renders are rounded to 8 bits and SSIM is zero-padded",
    ):
        assert words in paragraph


def test_each_way_of_splitting_has_its_own_paragraph():
    own = split(sector=(4, 5), interp=(0, 12), rule="holdout")
    standard, listed = findings(pair(), pair(of=own)).protocol
    assert "every 8th" in standard
    assert "every 8th" not in listed
    assert "K = 2 of the N = 24" in listed


def away(arms, **distances):
    """Each distance is (interp, extrap), for every view."""
    return [
        changed(arm, views=[view.model_copy(update=update) for view in arm.result.views])
        for i, arm in enumerate(arms)
        if (update := {key: both[i] for key, both in distances.items()})
    ]


def test_a_panorama_is_described_by_viewing_direction():
    pairs = (away(counted(k, 20, rule="heading"), direction_angle_deg=(4, 5 * k)) for k in (3, 6))
    report = findings(*pairs)
    assert "is 4.0° for interpolation and 15.0° for" in report.protocol[0]
    assert "camera centre" not in report.protocol[0]
    assert [step.mean_distance for step in report.sweep[0].steps] == [15, 30]


def test_each_path_has_its_own_lengths():
    pairs = (
        away(pair(of=split(scene, rule="segment")), path_distance=both)
        for scene, both in {"a": (1, 2), "b": (50, 400)}.items()
    )
    (paragraph,) = findings(*pairs).protocol
    assert "is 1 for interpolation and 2 for extrapolation in a." in paragraph
    assert "is 50 for interpolation and 400 for extrapolation in b." in paragraph


def test_folds_are_not_called_the_standard_test():
    (paragraph,) = findings(folds([30] * 17, [20] * 17)).protocol
    assert "16 times on equally many photos, leaving out K = 3 of the N = 17" in paragraph
    assert "standard test" not in paragraph


def test_the_paragraph_owns_up_to_mixed_profiles():
    (paragraph,) = findings(pair(), pair(seed=1, profile="gsplat"), mixed=["profile"]).protocol
    for name in ("3dgs", "gsplat"):
        assert f"Some scores follow the metric profile '{name}'" in paragraph
    assert paragraph.endswith("even where these differ: profile.")
