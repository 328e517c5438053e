"""`demo`: a run on a generated scene, with no network."""

from viewgap.datasets import demo
from viewgap.evaluation.pixels import Levels
from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.protocol.split import make_split
from viewgap.results.folder import RunFolder
from viewgap.scene.load import load_scene
from viewgap.scene.model import Mask, Pixels
from viewgap.spec.progress import Progress
from viewgap.spec.settings import MethodSettings, Metric
from viewgap.study.options import TrainingOptions
from viewgap.study.pair import run_pair
from viewgap.study.summary import Summary

NO_LPIPS = "the demo runs offline, and LPIPS needs a download; `viewgap run` computes it"


class _OfflineScorer(Scorer):
    def measure(
        self, metric: Metric, render: Levels, photo: Pixels, mask: Mask | None
    ) -> float | str:
        return NO_LPIPS if metric == "lpips" else super().measure(metric, render, photo, mask)


def run_demo(folder: RunFolder, progress: Progress) -> Summary:
    with folder.claim():
        demo.write_demo_scene(folder.demo_scene, progress)
    scene = load_scene(folder.demo_scene, None)
    options = TrainingOptions(method=MethodSettings(steps=demo.DEMO_STEPS, scene=scene.name))
    split, scoring = make_split(scene, "paper", None), Scoring(("psnr", "ssim"))
    return run_pair(scene, split, options, scoring, folder, progress, _OfflineScorer)
