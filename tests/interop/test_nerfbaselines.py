"""NerfBaselines' own code on our exports, in its own environment."""

import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image

import viewgap
from tests.make_nerfbaselines_env import PYTHON, READY
from viewgap.protocol.holdout import ARMS

LOAD = """
import json, pathlib, sys, types
from nerfbaselines.datasets import load_dataset
from nerfbaselines.io import new_nb_info, serialize_nb_info

about = {"method_id": "mip-splatting", "num_iterations": 7}
method = types.SimpleNamespace(get_info=lambda: about)
loaded = {}
for data in map(pathlib.Path, sys.argv[2:]):
    for part in ("test", "train"):
        found = load_dataset(data, part, features=frozenset({"color", "points3D_xyz"}))
        loaded[f"{data.name} {part}"] = {
            "centres": found["cameras"].poses[:, :3, 3].tolist(),
            "sums": [int(image.sum()) for image in found["images"]],
        }
    checkpoint = data.parent / "models" / data.name / "checkpoint-7"
    checkpoint.mkdir(parents=True)
    info = serialize_nb_info(new_nb_info(found["metadata"], method, {}))
    (checkpoint / "nb-info.json").write_text(json.dumps(info))
pathlib.Path(sys.argv[1]).write_text(json.dumps(loaded))
"""


@pytest.fixture
def python():
    if not READY.exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("no NerfBaselines; run `python tests/make_nerfbaselines_env.py`")
    return PYTHON


@pytest.mark.parametrize("layout", ["lists", "renamed"])
def test_its_loader_returns_our_sets_and_its_run_is_audited(python, scene, split, tmp_path, layout):
    out = tmp_path / "out"
    viewgap.export(scene, output=out, trainer="nerfbaselines", layout=layout)
    command = [python, "-c", LOAD, tmp_path / "loaded.json", *(out / arm for arm in ARMS)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    loaded = json.loads((tmp_path / "loaded.json").read_text())
    views = {view.name: view for view in scene.views}
    for arm in ARMS:
        for part in ("train", "test"):
            ours = [views[name] for name in getattr(split.arms[arm], part)]
            theirs = loaded[f"{arm} {part}"]
            np.testing.assert_allclose(
                theirs["centres"], [v.camera.centre for v in ours], atol=1e-5
            )
            assert theirs["sums"] == [np.asarray(Image.open(view.photo)).sum() for view in ours]
        assert viewgap.audit(out / "models" / arm).verdict == "honoured"

    run = out / "models/interp"
    (run / "predictions-7.tar.gz").touch()
    assert viewgap.audit(run / "predictions-7.tar.gz", arm="extrap").verdict == "swapped"
    with (out / "interp/train_list.txt").open("a") as file:
        file.write(split.arms.interp.test[0])
    assert viewgap.audit(run).verdict == "unverifiable"


def test_its_source_shows_every_eighth(python):
    (package,) = python.parents[1].glob("[lL]ib/**/site-packages/nerfbaselines")
    found = viewgap.audit(package / "datasets")
    assert (found.convention, found.period) == ("every-nth", 8)
    line = next(line for line in found.findings if line.file == "colmap.py")
    assert "% llffhold" in (package / "datasets/colmap.py").read_text().splitlines()[line.line - 1]
