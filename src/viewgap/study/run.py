"""`run`: a study of one scene and one method. With no more than a pair, it has two jobs."""

import logging
from dataclasses import replace

from viewgap.metrics.scoring import Scoring
from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.split import checked_count
from viewgap.results.arm import Arm
from viewgap.results.cameras import Cameras
from viewgap.results.folder import ModelFolder
from viewgap.results.identity import CODE, change, difference, model_change, run_identity
from viewgap.results.output import OutputFolder
from viewgap.results.records import MethodRecord, RunRecord
from viewgap.scene.load import load_scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import load_or_redo
from viewgap.spec.progress import Progress
from viewgap.spec.settings import MethodSettings, PhotoSettings
from viewgap.study.executors.settings import ExecutorSettings
from viewgap.study.experiments import Experiments, Folds, Sectors
from viewgap.study.plan import Plan
from viewgap.study.runner import run_plan
from viewgap.study.scene import KEPT_BYTES, StudyScene, found_at
from viewgap.study.summary import Summary
from viewgap.study.tables import MOST_SEEDS

log = logging.getLogger(__name__)

NO_LPIPS = "the demo runs offline, and LPIPS needs a download; `viewgap run` computes it"


def run_pair(
    scene: StudyScene,
    asked: MethodSettings,
    backend: str,
    scoring: Scoring,
    folder: OutputFolder,
    progress: Progress,
    explain: bool = False,
) -> Summary:
    """Both arms in this process, into the folder's `interp` and `extrap`."""
    plan = Plan(folder, backend, None)
    scene = _as_begun(scene, plan.wanted(scene, asked), folder)
    wanted = plan.wanted(scene, asked)
    record = scene.run_record(scene.split, wanted)
    with folder.lock():
        if not _has_record(folder, record, wanted):
            plan.unsaved |= {folder.run: record, folder.cameras: Cameras.of(scene.photos)}
        # The same arms keep the scene's earlier name, which the finished results carry.
        split, stored = scene.split, load_or_redo(Split, folder.split)
        if stored and (stored.arms, stored.centres) == (split.arms, split.centres):
            split = stored
        plan.run, plan.unsaved[folder.split] = (record, split), split
        plan.add("pair", scene, [Arm(split, name) for name in ARMS], asked)
        report = run_plan(plan, scoring, progress, explain=explain)
    if not report.gaps:
        raise ViewgapError(f"{report.left_out[0].folder} has no gap. {report.left_out[0].reason}")
    return Summary(gaps=report.gaps, causes=report.causes, report=str(report.report))


def plan_repeats(
    scene: StudyScene,
    asked: MethodSettings,
    backend: str,
    folder: OutputFolder,
    seeds: int | None,
    sectors: int | None,
    folds: bool,
) -> Plan:
    """The jobs of `--seeds`, `--sectors` and `--folds`."""
    _refuse_idle_flags(scene, seeds, sectors, folds)
    plan = Plan(folder, backend, ExecutorSettings())
    experiments = Experiments(
        sectors=Sectors(number=sectors) if sectors else None, folds=Folds() if folds else None
    )
    if not found_at(scene.address):
        raise ViewgapError(
            f"A study's workers read {scene.scene.source}, which is not the scene that was given. "
            "Save that scene and give its path."
        )
    for title, experiment in experiments.chosen().items():
        arms = experiment.checked_arms(scene)
        for seed in range(asked.seed, asked.seed + (seeds or 1)):
            plan.add(title, scene, arms, asked.model_copy(update={"seed": seed}))
    return plan


def run_demo(folder: OutputFolder, progress: Progress) -> Summary:
    """A run on a generated scene, with no network."""
    from viewgap.datasets import demo  # Its tracer needs Numba, which a run on a card does not.

    folder.check()
    with folder.lock():
        demo.write_demo_scene(folder.demo_scene, progress)
    scene = StudyScene(Photos(load_scene(folder.demo_scene, None), PhotoSettings(), KEPT_BYTES))
    asked = MethodSettings(steps=demo.DEMO_STEPS, scene=scene.scene.name)
    scoring = Scoring(("psnr", "ssim"), why_not=NO_LPIPS)
    return run_pair(scene, asked, "auto", scoring, folder, progress, explain=True)


def _as_begun(scene: StudyScene, wanted: MethodRecord, folder: OutputFolder) -> StudyScene:
    """A run that release 0.1 began goes on by its rules, so that both arms are trained alike."""
    now = wanted.inputs
    if not (now and (now.frame or now.masked) and any(map(folder.arm_holds_work, ARMS))):
        return scene
    then = load_or_redo(RunRecord, folder.run)
    if then is None or then.frame or then.masked or then.photos_sha256 != now.photos_sha256:
        return scene
    if (then.cameras_sha256, then.photo_settings) != (now.cameras_sha256, now.photo_settings):
        return scene
    faults = ["in the scene's own units and origin"] * bool(now.frame)
    faults += ["without the masks"] * now.masked
    warning = (
        f"An earlier viewgap began this run, and trained {' and '.join(faults)}, which can change "
        "the scores by several dB. To train anew, choose another output folder."
    )
    log.warning("%s", warning)
    warned = replace(scene.scene, warnings=(*scene.scene.warnings, warning))
    return replace(
        scene, photos=Photos(warned, scene.photos.settings, KEPT_BYTES), as_released=True
    )


def _has_record(folder: OutputFolder, record: RunRecord, wanted: MethodRecord) -> bool:
    """Raises if it holds another run. Until there is work, a mistyped command may be corrected."""
    if not any(map(folder.arm_holds_work, ARMS)):
        return False
    if stored := load_or_redo(RunRecord, folder.run):
        before, now = run_identity(stored), run_identity(record)
        # Mending a hook that failed changes its code, and must not cost the folder.
        finished = any(ModelFolder(folder.arm(name)).record.exists() for name in ARMS)
        if not finished and (difference(before, now) or "").endswith(CODE):
            return False
        causes = [change(before, now)]
    else:
        models = (ModelFolder(folder.arm(name)).saved() for name in ARMS)
        causes = [model_change(saved.method, wanted) for saved in models if saved]
    if cause := next(filter(None, causes), None):
        raise ViewgapError(
            f"{folder.path} holds a different run: {cause}. "
            "Repeat the earlier command to resume it, or choose another output folder."
        )
    return stored is not None


def _refuse_idle_flags(of: StudyScene, seeds: int | None, sectors: int | None, folds: bool) -> None:
    for flag, number in (("--seeds", seeds), ("--sectors", sectors)):
        if number is not None and not 1 <= number <= MOST_SEEDS:
            raise ViewgapError(f"{flag} cannot be {number}. Give 1 to {MOST_SEEDS}.")
    if of.holdout is not None and (folds or sectors):
        flag = "--folds" if folds else "--sectors"
        raise ViewgapError(f"{flag} chooses the held-out views itself. Leave out --holdout.")
    if folds and of.count is not None:
        raise ViewgapError("Each fold holds out one view in 8. Leave out --count.")
    checked_count(of.scene, of.count)
