"""Judge `check` on held-out sectors, with its constants fitted on the other scenes each time.

python benchmarks/forecast.py WORK SCENE RUN [SCENE RUN ...] [--select]

Each RUN is a finished `viewgap run` of that SCENE. `check` sees its extrap arm's training views,
and has the sector as candidates. Forecasts are compared with the error of the first quick model,
and with that of the run's own renders, without and with those as `--model` would give them. The
grid of pixels that is compared is kept in WORK. `--select` also adds three views by each rule.
"""

import argparse
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy.stats import spearmanr

import viewgap
from viewgap.capture.check.forecast import FITTED, Constants, Signs
from viewgap.capture.check.planning import most_helpful
from viewgap.capture.check.quick import quick_models, usual_size
from viewgap.capture.check.run import forecaster_of, in_detail
from viewgap.protocol.selection import add_at_random, add_by_coverage, fixed_set
from viewgap.protocol.suggestions import given_candidates, spots
from viewgap.results.folder import ResultFolder
from viewgap.results.records import settings_of
from viewgap.scene.photos import Photos
from viewgap.spec.progress import silent
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backends import choose_backend
from viewgap.study.scene import KEPT_BYTES, StudyScene

TARGETS = ("quick model", "run")
GIVEN = "run, as --model"
"""Nothing is fitted to it."""
GRID = np.s_[3::6, 3::6]
"""Of the run's pixels."""
ADDED, SEEDS = 3, (0, 1)
SELECTION = {"method": "3dgs-wide", "steps": 1_200, "max_size": 112}
"""Which, at so few steps, has no teachers."""


class View(NamedTuple):
    signs: dict[str, Signs]
    errors: dict[str, np.ndarray]
    psnrs: dict[str, float]


class Case:
    def __init__(self, scene, run, work):
        self.scene, self.folder = viewgap.load_scene(scene), ResultFolder(Path(run) / "extrap")
        self.result, self.work = self.folder.load(), work / self.scene.name
        if not (kept := self.work.with_suffix(".npz")).exists():
            each = [self.sampled(name) for name in self.result.holdout.test]
            np.savez(kept, **{key: np.stack([one[key] for one in each]) for key in each[0]})
        with np.load(kept) as file:
            stored = {key: values.astype(np.float32) for key, values in file.items()}

        def signs(i, prefix):
            logs = {name: stored[prefix + name][i] for name in FITTED.powers}
            return Signs(logs, stored[f"{prefix}guess"][i])

        self.views = [
            View(
                dict.fromkeys(TARGETS, signs(i, "")) | {GIVEN: signs(i, "given ")},
                {target: stored[target][i] for target in (*TARGETS, GIVEN)},
                {target: float(stored[f"{target} PSNR"][i]) for target in (*TARGETS, GIVEN)},
            )
            for i in range(len(stored["guess"]))
        ]

    @cached_property
    def checked(self):
        """The first quick model, the forecaster, and all the photos at their size."""
        backend, lens = choose_backend(), self.result.photos.lens
        small = PhotoSettings(lens=lens, max_size=usual_size(self.scene))
        training = Photos(self.scene.without(self.result.holdout.test), small, KEPT_BYTES)
        models = [*quick_models(StudyScene(training), None, backend, self.work, silent).values()]
        forecaster, _ = forecaster_of(models, training, in_detail(training))
        return models[0], forecaster, Photos(self.scene, small)

    def sampled(self, name):
        model, forecaster, photos = self.checked
        photo = Photos(self.scene, settings_of(self.result.photos)).load(name)
        render = np.float32(Image.open(self.folder.render(name))) / 255
        errors = {"quick model": difference(model, photos, name), "run": render - photo / 255}
        errors[GIVEN], maps, size = errors["run"], {}, photo.shape[1::-1]
        for prefix, given in (("", None), ("given ", render)):
            logs, guess = forecaster.with_signs(photos.camera(name), render=given)[1]
            for key, values in {**logs, "guess": guess}.items():
                maps[prefix + key] = cv2.resize(values, size)
        for target, error in errors.items():
            # Blending neighbours would smooth the error, and make it easier to foretell.
            maps[target] = cv2.resize(abs(error).mean(2), size, None, 0, 0, cv2.INTER_NEAREST_EXACT)
        psnrs = {f"{target} PSNR": psnr(error) for target, error in errors.items()}
        return {key: np.float16(values[GRID].ravel()) for key, values in maps.items()} | psnrs


def difference(model, photos, name):
    colour = model.render(photos.camera(name)).colour.clamp(0, 1).numpy(force=True)
    return colour - photos.load(name) / np.float32(255)


def psnr(error):
    return -10 * np.log10(np.square(error).mean())


def ause(forecast, error):
    """The mean gap between two curves of the error that remains as the worst pixels are removed."""
    kept = len(error) - np.arange(100) * len(error) // 100
    orders = error[forecast.argsort()], np.sort(error)
    sums = (values.cumsum(dtype=float)[kept - 1] for values in orders)
    return (np.subtract(*sums) / kept).mean() / error.mean()


def fitted(cases, names=tuple(FITTED.powers)):
    """The powers by a Laplace likelihood, with both targets and every scene counting alike."""
    signs, errors, weights = [], [], []
    for case in cases:
        for view in case.views:
            errors.append(np.mean([view.errors[target] for target in TARGETS], 0)[::7])
            logs = [view.signs["run"].logs[name][::7] for name in names]
            signs.append(np.column_stack([np.ones_like(errors[-1]), *logs]))
            weights.append(np.full(len(errors[-1]), 1 / len(case.views) / len(errors[-1])))
    x, y, w = (np.concatenate(each, dtype=float) for each in (signs, errors, weights))
    powers, spread = np.eye(x.shape[1])[0] * np.log(y.mean()), x.T * w @ x
    for _ in range(40):
        powers += 0.5 * np.linalg.solve(spread, x.T @ (w * (y / np.exp(x @ powers) - 1)))
    factor, *rest = np.round([np.exp(powers[0]), *powers[1:]], 3).tolist()
    constants = Constants(factor, dict(zip(names, rest, strict=True)), FITTED.square_ratio)
    for _ in range(4):
        over = fmean(judged(case, constants, t, False)[2] for case in cases for t in TARGETS)
        constants = constants._replace(square_ratio=constants.square_ratio * 10 ** (over / 10))
    return constants


def judged(case, constants, target, maps=True):
    errors = [constants.error(view.signs[target]) for view in case.views]
    expected, real = [*map(constants.psnr, errors)], [view.psnrs[target] for view in case.views]
    areas = (ause(e, view.errors[target]) for e, view in zip(errors, case.views, strict=True))
    return fmean(areas) if maps else 0, spearmanr(expected, real)[0], fmean(expected) - fmean(real)


def selection(case, constants):
    """The mean PSNR on the fixed set, after adding views by each rule."""
    holdout, fixed = case.result.holdout, fixed_set(case.scene, case.result.split)
    lens, (_, forecaster, small) = case.result.photos.lens, case.checked
    photos = Photos(case.scene, PhotoSettings(lens=lens, max_size=SELECTION["max_size"]))
    pool = [name for name in holdout.test if name not in fixed]
    forecasts = [forecaster(small.camera(name), constants) for name in pool]
    training = case.scene.without(holdout.test)
    places = given_candidates(training, case.scene.without({*holdout.train, *fixed}))
    chosen = most_helpful(forecasts, spots(training, places), ADDED)
    by_check = {*holdout.train, *(pool[row] for row, _ in chosen)}
    rules = {
        "check": lambda _: by_check,
        "angle": lambda _: add_by_coverage(case.scene, holdout, ADDED, fixed).train,
        "random": lambda seed: add_at_random(holdout, ADDED, seed, fixed).train,
    }

    def score(names, seed):
        scene = case.scene.without(set(case.scene.names) - set(names))
        model = viewgap.train(scene, seed=seed, lens=lens, **SELECTION)
        return fmean(psnr(difference(model, photos, name)) for name in fixed)

    return {rule: [score(names(seed), seed) for seed in SEEDS] for rule, names in rules.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("pairs", nargs="+", metavar="SCENE RUN")
    parser.add_argument("--select", action="store_true")
    options = parser.parse_args()

    pairs = zip(options.pairs[::2], options.pairs[1::2], strict=True)
    cases = [Case(scene, run, options.work) for scene, run in pairs]
    print("Fitted on all:", fitted(cases))
    constants = {case: fitted([other for other in cases if other is not case]) for case in cases}
    for target in (*TARGETS, GIVEN):
        print(f"\n| {target} | AUSE | Spearman | Error of the mean |\n|---|--:|--:|--:|")
        rows = {case.scene.name: judged(case, constants[case], target) for case in cases}
        values = np.array([*rows.values()])
        rows["mean"] = (*values[:, :2].mean(0), abs(values[:, 2]).mean())
        for name, row in rows.items():
            print(f"| {name} | {row[0]:.3f} | {row[1]:.2f} | {row[2]:.2f} |", flush=True)
    for case in cases if options.select else ():
        found = selection(case, constants[case])
        print(
            case.scene.name, {rule: np.round(psnrs, 2) for rule, psnrs in found.items()}, flush=True
        )


if __name__ == "__main__":
    main()
