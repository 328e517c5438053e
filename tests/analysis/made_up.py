"""Results with chosen scores, on a ring of 24 cameras."""

import math
from statistics import fmean

from viewgap.protocol.holdout import Holdout, MatchedPair, Rule, SceneIdentity, Split
from viewgap.results.records import (
    Environment,
    MethodRecord,
    PhotoRecord,
    Result,
    Scores,
    ViewScores,
)
from viewgap.spec.rendering import RenderConventions

NO_LPIPS = {"lpips": "the weights could not be had"}


def split(scene="ring", prefix="", sector=(7, 8, 9), rule="paper"):
    names = [f"{prefix}{index:02}.png" for index in range(24)]

    def holdout(indices):
        test = [names[index] for index in indices]
        return Holdout(train=[name for name in names if name not in test], test=test)

    turns = {name: index * math.tau / 24 for index, name in enumerate(names)}
    return Split(
        scene=SceneIdentity(name=scene, fingerprint="f" * 64),
        rule=Rule(name=rule, axis=(0, 1, 0), start=sector[0] if rule == "paper" else None),
        arms=MatchedPair(interp=holdout((0, 8, 16)), extrap=holdout(sector)),
        centres={name: (math.sin(turn), 0, math.cos(turn)) for name, turn in turns.items()},
    )


def scores(psnr=None, ssim=None, lpips=None, **more):
    return Scores(psnr=psnr, ssim=ssim, lpips=lpips, **more)


def result(arm, psnrs=(30, 28, 26), of=None, size=(48, 32), **changes):
    of = of or split()
    views = [
        ViewScores(
            name=name,
            psnr=psnr,
            ssim=psnr / 40,
            lpips=None,
            reasons=NO_LPIPS,
            angle_deg=45 - psnr,
            direction_angle_deg=0,
        )
        for name, psnr in zip(of.arms[arm].test, psnrs, strict=True)
    ]
    return Result(
        arm=arm,
        mean=scores(fmean(psnrs), fmean(psnrs) / 40, reasons=NO_LPIPS),
        views=views,
        method=MethodRecord(name="3dgs", seed=0, settings={"steps": 100}),
        profile="3dgs",
        sh_degree=3,
        conventions=RenderConventions(),
        photos=PhotoRecord(folder="images", sizes=[size], sha256=arm),
        environment=Environment(backend="cpu", device="a CPU", versions={"viewgap": "0.1.0"}),
        split=of,
    ).model_copy(update=changes)
