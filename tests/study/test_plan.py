"""Which jobs a study file makes, and which files are refused. Nothing here trains."""

import shutil
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import viewgap
from tests.tiny import write_scene
from viewgap import ViewgapError
from viewgap.datasets.download import photo_folder
from viewgap.results.output import OutputFolder
from viewgap.scene.colmap import write_model
from viewgap.scene.model import Camera, View
from viewgap.study.design import read_design
from viewgap.study.expand import plan_study

STUDIES = Path(__file__).parents[2] / "studies"
# Slurm's workers have the back end, so planning for them starts none here.
SLURM = '\n[executor]\nname = "slurm"\n'


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plans")
    write_scene(folder / "ring", 27)
    write_scene(folder / "wide", 24, (40, 24))
    (folder / "mine.txt").write_text("002.png\n011.png\n")
    return folder


@pytest.fixture
def plan(home):
    def plan(text, scenes='["ring"]', executor=SLURM):
        file = home / "study.toml"
        file.write_text(f"scenes = {scenes}\n{text}{executor}")
        return plan_study(read_design(file), file, OutputFolder(home / "out")).jobs

    return plan


def keys(jobs):
    return {job.key for job in jobs}


def test_experiments_share_jobs_and_each_keeps_its_results(plan):
    tables = ["pair]", "sectors]", "folds]", "counts]\nheld_out = [4, 6]", "ablation]"]
    alone = [plan(f"[experiments.{table}") for table in tables]
    together = plan("\n".join(f"[experiments.{table}" for table in tables))
    assert [len(jobs) for jobs in alone] == [2, 9, 16, 4, 7]
    assert keys(together) == set().union(*map(keys, alone))
    pair, sectors, folds, counts, ablation = map(keys, alone)
    assert alone[0][0].key in sectors & folds & counts
    assert pair & ablation == {alone[0][1].key}

    def results(jobs):
        return {(job.key, name) for job in jobs for name in job.arms}

    assert results(together) == set().union(*map(results, alone))
    models = [(job.asked.name, *job.arms.values())[:2] for job in together]
    assert len({(name, arm.holdout.train) for name, arm in models}) == len(together)


def test_an_ablation_can_keep_to_other_sectors_than_the_papers(plan):
    jobs = plan('[experiments.ablation]\nregularisers = ["scale"]\nsectors = [7, 1, 7]')
    found = [(job.asked.name, arm.split.rule.sector) for job in jobs for arm in job.arms.values()]
    assert found == [(name, (i, 8)) for name in ("3dgs", "3dgs+scale") for i in (1, 7)]
    assert keys(jobs[:2]) < keys(plan("[experiments.sectors]")) - keys(plan(""))
    with pytest.raises(ViewgapError, match=r"sectors #1.*less than 8"):
        plan("[experiments.ablation]\nsectors = [8]")


def test_selection_adds_views_to_the_extrap_arm_both_ways(plan):
    arms = [
        arm
        for job in plan("[experiments.selection]\nadded = [1, 2]\nrepeats = 3")
        for arm in job.arms.values()
    ]
    base, *choices = sorted(arms, key=lambda arm: arm.selection is not None)
    kinds = Counter((r.selection.strategy, bool(r.selection.fixed)) for r in choices)
    assert kinds == {(s, fixed): n for s, n in [("coverage", 2), ("random", 6)] for fixed in (0, 1)}
    for arm in choices:
        assert set(arm.holdout.train) == {*base.holdout.train, *arm.selection.added}
        assert set(arm.selection.fixed) <= set(arm.holdout.test)


def added_views(jobs, strategy):
    choices = (arm.selection for job in jobs for arm in job.arms.values())
    return {c.repeat: c.added for c in choices if c and c.strategy == strategy and not c.fixed}


def test_selection_goes_by_the_rules_own_distance(plan, home):
    # Seen from the middle of a straight street, all views on one side are at one angle.
    views = [
        View(f"{i:03}.png", Camera(32, 24, 32, 32, 16, 12, np.eye(3), np.array([0.0, 0, -i])))
        for i in range(27)
    ]
    street = write_scene(home / "street", 27)
    write_model(street / "sparse" / "0", views, viewgap.load_scene(street).points)
    text = 'rule = "segment"\ncount = 5\n[experiments.selection]\nadded = [1]'
    stretch = viewgap.split(street, rule="segment", count=5).arms.extrap.test
    assert added_views(plan(text, '["street"]'), "coverage") == {0: (stretch[2],)}


def test_scenes_draw_their_random_views_independently(plan, home):
    (home / "most.txt").write_text("".join(f"{i:03}.png\n" for i in range(10)))
    draws = [
        added_views(plan("[experiments.selection]\nadded = [1]", scenes), "random")
        for scenes in (f'[{{path = "{name}", holdout = "most.txt"}}]' for name in ("ring", "wide"))
    ]
    assert draws[0].keys() == draws[1].keys() == set(range(5))
    assert draws[0] != draws[1]


@pytest.mark.parametrize(
    "change",
    [
        "seeds = [1]",
        "steps = 100",
        "stop_at = 100",
        "max_size = 16",
        'lens = "ignore"',
        'background = "white"',
        'backend = "cpu"',
        "count = 3",
        "set.ssim_weight = 0.5",
        'methods = ["mip-splatting"]',
    ],
)
def test_what_bears_on_a_model_makes_new_jobs(plan, change):
    assert keys(plan("")).isdisjoint(keys(plan(change)))


def test_what_does_not_bear_on_a_model_makes_none(plan, home):
    shutil.copytree(home / "ring", home / "moved")
    same = (
        'steps = 30000\nset.ssim_weight = 0.2\nbackend = "cuda"\nmetrics = "psnr"\nseeds = [0, 0]'
    )
    assert keys(plan(same, '["moved", "ring"]')) == keys(plan(""))
    Image.new("RGB", (32, 24)).save(home / "moved/images/001.png")
    assert keys(plan("", '["moved"]')).isdisjoint(keys(plan("")))


def test_values_go_to_the_methods_that_have_them_and_a_scenes_come_first(plan):
    jobs = plan(
        'steps = 50\nlens = "ignore"\nseeds = 2\n'
        'methods = ["3dgs", {name = "3dgs-mcmc", set = {cap_max = 7}}, {name = "copy", seeds = 1}]',
        '[{path = "ring", holdout = "mine.txt", lens = "undistort", set.cap_max = 9}, "wide"]',
    )
    found = {
        (m.scene, job.inputs.photo_settings.lens, m.name, m.steps, m.overrides.get("cap_max"))
        for job in jobs
        for m in [job.asked]
    }
    assert found == {
        (*scene, *method)
        for *scene, cap in [("ring", "undistort", 9), ("wide", "ignore", 7)]
        for method in [("3dgs", 50, None), ("3dgs-mcmc", 50, cap), ("copy", None, None)]
    }
    assert len(jobs) == 2 * 2 * (2 + 2 + 1)
    assert [arm.holdout.test for arm in jobs[1].arms.values()] == [("002.png", "011.png")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = 3", "no key 'seed'. Did you mean 'seeds'"),
        ("[experiments.fold]", "experiments: there is no key 'fold'. Did you mean 'folds'"),
        ("[experiments.folds]\nsteps = 9", "must come before the file's first"),
        ("[executor]\nworker = 2", "Did you mean 'workers'"),
        ('methods = [{name = "copy", step = 1}]', "methods #1: there is no key 'step'"),
        ("seeds = 0", "seeds: give a number of seeds"),
        ("seeds = true", "seeds: "),
        ("methods = []", "methods: "),
        ("steps = ", "not TOML"),
        ('methods = ["nerf"]', "no method 'nerf'"),
        ('methods = ["copy"]\nsteps = 9', "no method has a setting 'steps'"),
        ('methods = [{name = "copy", steps = 9}]', "copy on ring: --steps means nothing"),
        ('methods = ["copy"]\n[experiments.ablation]', "copy takes no regularisers. Give the abl"),
        ('experiments = ["folds"]', r"it must be a table, as in \[experiments.folds\]"),
        ('holdout = "mine.txt"', "A holdout is one scene's"),
        ("count = 3\n[experiments.folds]", "no experiment would use `count`"),
        ('methods = ["copy"]\nmetrics = ["fid"]', "metrics: there is no metric 'fid'"),
        ('methods = ["copy"]\npoints = "train-only"', "which photos observe"),
        ('backend = "cpu"\nset.ssim_wait = 1', "Did you mean 'ssim_weight'"),
        ("[experiments.counts]", "held_out: it is missing"),
        ("[experiments.selection]", "selection: ring: Cannot add 5 of the 4"),
        ('[experiments.pair]\nscenes = ["rung"]', "no scene 'rung'. Choose from: ring"),
        ('[executor]\nname = "ray"\naddress = "auto"', "Give the executor's `gpus`"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(home, text, cause):
    (home / "bad.toml").write_text(f'scenes = ["ring"]\n{text}')
    with pytest.raises(ViewgapError, match=cause) as error:
        viewgap.run_study(home / "bad.toml", output=home / "out")
    assert str(error.value).startswith(str(home / "bad.toml"))
    assert not (home / "out").exists()


@pytest.mark.parametrize(
    ("keys", "idle", "used"),
    [
        ("", "[experiments.sectors]", "[experiments.sectors]\n[experiments.ablation]"),
        (", count = 3", "", "[experiments.pair]\n[experiments.sectors]"),
        (', rule = "upright"', "", "[experiments.pair]\n[experiments.folds]"),
    ],
)
def test_a_scenes_way_of_splitting_is_never_ignored(plan, keys, idle, used):
    scenes = f'[{{path = "ring", holdout = "mine.txt"{keys}}}]'
    with pytest.raises(ViewgapError, match="ring: no experiment would use"):
        plan(idle, scenes)
    assert plan(used, scenes)


def test_scenes_whose_results_could_pair_with_each_others_are_refused(plan, home):
    night = shutil.copytree(home / "ring", home / "night")
    Image.new("RGB", (32, 24)).save(night / "images/001.png")
    for other in ('"night"', '{path = "ring", images = "night/images"}'):
        with pytest.raises(ViewgapError, match="different scenes with the same poses"):
            plan("", f'["ring", {other}]')
    shutil.copytree(home / "ring/images", night / "day")
    assert len(plan("", '["night", {path = "night", images = "day"}]')) == 4


def test_a_file_from_notepad_is_read(home):
    (home / "notepad.toml").write_bytes(b'\xef\xbb\xbfscenes = ["ring"]\r\nseeds = 2\r\n')
    assert read_design(home / "notepad.toml").seeds == (0, 1)


READY = {
    "wide": 5 * 10 * 2,
    "wide-teachers": 3 * 2 * 7,
    "gap": 160,
    "sectors": 4 * 9,
    "nerf": 36,
    "selection": 10 * (1 + 2 * 24),
    "downstream": 12,
    "regularisers": 10 * (6 + 6),
    "folds": 160,
    "counts": 28,
}


def test_the_ready_files_plan_on_scenes_as_fetch_leaves_them(tmp_path):
    shutil.copytree(STUDIES, tmp_path / "studies")
    found, views = {}, count(100)
    for file in (tmp_path / "studies").glob("*.toml"):
        file.write_text(file.read_text() + SLURM)
        design = read_design(file)
        for scene in design.scenes:
            if not (folder := tmp_path / "scenes" / scene.path.name).exists():
                write_scene(folder, next(views), (16, 16))
                (folder / "images").rename(folder / photo_folder(folder.name))
        jobs = plan_study(design, file, OutputFolder(tmp_path / "out")).jobs
        found[file.stem] = sum(len(job.arms) for job in jobs)
    assert found == READY
