"""The official 3DGS code and its forks, which share its flags, cfg_args and cameras.json.

Known: graphdeco-inria/gaussian-splatting, autonomousvision/mip-splatting and ubc-vision/3dgs-mcmc.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from viewgap.interop.configs import read_namespace, scalars
from viewgap.interop.evidence import Evidence, NoEvidenceError
from viewgap.interop.trainers.base import (
    ArmExport,
    Command,
    Commands,
    Trainer,
    TrainerRun,
    chosen_model,
)
from viewgap.protocol.rules import PERIOD
from viewgap.scene import cameras_json
from viewgap.scene.limits import MAX_SIDE
from viewgap.scene.model import Camera, View
from viewgap.scene.names import by_number, reduction
from viewgap.spec.rendering import BLACK, WHITE, RenderConventions

_PATHS = ("source_path", "model_path", "port")
_WIDEST = 1600
"""What wider photos are shrunk to, unless -r is given."""
_LARGEST_FACTOR = 64
"""Above this, -r is a width."""
MCMC_CAPS = {
    "bicycle": 5_900_000,
    "garden": 5_200_000,
    "stump": 4_750_000,
    "drjohnson": 3_400_000,
    "truck": 2_600_000,
    "playroom": 2_500_000,
    "kitchen": 1_800_000,
    "room": 1_500_000,
    "bonsai": 1_300_000,
    "counter": 1_200_000,
    "train": 1_100_000,
}
"""From MCMC's own configuration files. Those are not passed, since they also shrink the photos."""
_MCMC_FLAGS = {"drjohnson": ("--opacity_reg", "0.001")}
_OTHER_CAP = 1_000_000
_MIP_FLAGS = ("--kernel_size", "0.1")


def _commands(exported: ArmExport, *flags: str | int) -> Commands:
    train: Command = ["python", "train.py", "-s", exported.data, "-m", exported.output]
    train += ["-r", 1, *flags]  # Without -r 1, photos over 1600 pixels wide are shrunk.
    if exported.layout == "renamed":
        train.append("--eval")
    if exported.background == "white":
        train.append("--white_background")
    return Commands([train], ("--model", exported.output))


def _with_port(exported: ArmExport, flags: Sequence[str] = ()) -> Commands:
    """The viewer's port must differ for the arms to train at once."""
    return _commands(exported, *flags, "--port", 6009 if exported.arm == "interp" else 6010)


def _mcmc_commands(exported: ArmExport) -> Commands:
    # It exits without a cap, and starts from random points unless told otherwise.
    scene = exported.scene.lower()
    flags = ("--cap_max", MCMC_CAPS.get(scene, _OTHER_CAP), "--init_type", "sfm")
    return _commands(exported, *flags, *_MCMC_FLAGS.get(scene, ()))


def _read(folder: Path, asked: Path) -> TrainerRun | None:
    """A fork that its flags do not give away is taken for the original."""
    args = read_namespace(file) if (file := folder / "cfg_args").is_file() else None
    if args and "kernel_size" in args:
        drawn = {"filter_2d": "mip", "dilation": args["kernel_size"]}
        return _run("mip-splatting", folder, asked, args, **drawn)
    if args is not None:
        return _run("3dgs-mcmc" if "cap_max" in args else "3dgs", folder, asked, args)
    # Shared models often come with cameras.json alone. Far above the model it may be anyone's.
    near = folder in (asked, asked.parent) or asked.is_relative_to(folder / "point_cloud")
    if not (near and (folder / "cameras.json").is_file()):
        return None
    return replace(_run("3dgs", folder, asked, {}), presumed=not (folder / "point_cloud").is_dir())


def _run(name: str, folder: Path, asked: Path, args: dict[str, Any], **drawn: object) -> TrainerRun:
    background = WHITE if args.get("white_background") is True else BLACK
    models = [*folder.glob("point_cloud/iteration_*/point_cloud.ply")]
    return TrainerRun(
        trainer=name,
        folder=folder,
        model=chosen_model(asked, models or folder.glob("point_cloud.ply")),
        conventions=RenderConventions.model_validate({"background": background, **drawn}),
        centred=True,
        settings=scalars(args, without=_PATHS),
        evidence=partial(_evidence, folder / "cameras.json", args),
        began=folder / "cameras.json",
        width=partial(_width, args),
        outputs=("chkpnt*.pth", "point_cloud/*/*", "test/ours_*/*/*", "per_view.json"),
    )


def _width(args: dict[str, Any], camera: Camera) -> float:
    width, resolution = camera.width / reduction(str(args.get("images"))), args.get("resolution")
    if resolution == -1:
        return min(width, _WIDEST)
    if not isinstance(resolution, int) or not 1 <= resolution <= MAX_SIDE:
        return width
    return resolution if resolution > _LARGEST_FACTOR else width / resolution


def _evidence(file: Path, args: dict[str, Any]) -> Evidence:
    """cameras.json lists the test cameras and then the training cameras, with no marker."""
    if not file.is_file():
        raise NoEvidenceError("It has no cameras.json, where the trainer records its cameras.")
    views, source = cameras_json.read(file).views, "cameras.json"
    if args.get("eval") is False:
        return Evidence(views, (), f"{source}, and cfg_args, in which --eval is off")
    held = _test_count([view.name for view in views])
    if held is None and args.get("eval") is True and len(views) <= PERIOD:
        held = 1
    if held is None:
        raise NoEvidenceError("Its cameras.json does not show where the test cameras end.")
    # With this flag, one half of each test photo is trained on.
    train: Sequence[View] = views if args.get("train_test_exp") is True else views[held:]
    return Evidence(train, views[:held], source)


def _test_count(names: Sequence[str]) -> int | None:
    """Each part is in order, so they meet at the one place where the order starts again."""
    for keys in (names, [by_number(name) for name in names]):
        pairs: list[tuple[Any, Any]] = list(pairwise(keys))
        breaks = [i for i, (before, after) in enumerate(pairs, 1) if after < before]
        # A longer first part may be a fork's training cameras, unless both count from one name,
        # as Blender scenes do.
        if len(breaks) == 1 and (2 * breaks[0] <= len(names) or names[breaks[0]] == names[0]):
            return breaks[0]
    return None


_OFFICIAL = Trainer(
    "3dgs",
    ("filtered", "renamed"),
    _with_port,
    _read,
    "the trainer's folder",
    centred=True,
    white=True,
    photos_on_card=True,
)
TRAINERS = (
    replace(_OFFICIAL, name="mip-splatting", commands=partial(_with_port, flags=_MIP_FLAGS)),
    replace(_OFFICIAL, name="3dgs-mcmc", commands=_mcmc_commands),
    _OFFICIAL,
)
