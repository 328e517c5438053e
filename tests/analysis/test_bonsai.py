import json

import pytest

import viewgap
from tests.analysis.made_up import changed, findings, pair, scores
from viewgap.analysis.gap import mean_of


def test_the_two_small_bonsai_models(data):
    """From their known scores. The tests of `eval` hold its own to these, view by view."""
    arms = []
    for arm in pair(of=viewgap.split(data / "scenes/bonsai")):
        file = data / f"models/bonsai-{arm.result.arm}/scores.json"
        known = json.loads(file.read_text())["views"]
        views = []
        for view in arm.result.views:
            psnr, diffuse = known[view.name]["psnr"], known[view.name]["psnr_sh0"]
            own = scores(psnr, psnr_by_sh_degree=(diffuse, psnr))
            views.append(view.model_copy(update=dict(own)))
        arms.append(changed(arm, views=views, mean=mean_of(views)))
    report = findings(arms)
    gaps = report.gaps[0].gap.psnr, report.harmonics[0].diffuse_gap, report.same_image[0].gap.psnr
    assert gaps == pytest.approx((4.220, 3.141, 3.023), abs=0.001)
    assert report.same_image[0].shared == 5
