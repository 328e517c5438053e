import pytest

from tests.analysis.made_up import scores, split
from viewgap.analysis.gap import Gap, score_gap
from viewgap.report.finding import finding


def sentence(interp, extrap, rule="paper"):
    gap = Gap(scene="", method="", interp=interp, extrap=extrap, gap=score_gap(interp, extrap))
    return finding(gap, split(rule=rule).rule)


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
