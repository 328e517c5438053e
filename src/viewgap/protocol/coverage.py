"""How well a capture's cameras cover it, and so what its standard test can show."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from viewgap.protocol.advice import LEAST_COUNT, concerns
from viewgap.protocol.angles import held_out_angles, on_sphere, sightlines
from viewgap.protocol.frame import Poses, bearings_deg, unit
from viewgap.protocol.holdout import ArmName, Holdout, Rule, SceneIdentity, Split
from viewgap.protocol.layout import Layout, layout_of, subject_of
from viewgap.protocol.nearest import chord_deg, nearest
from viewgap.protocol.rules import PERIOD
from viewgap.protocol.split import holdout_of
from viewgap.protocol.suggestions import Suggestion, Vector
from viewgap.scene.model import Floats, Scene
from viewgap.spec.display import Displayed
from viewgap.spec.files import Document, Record

INTERPOLATION_DEG = 10
"""About midway between the paper's means: 3.7 degrees for interp and 15.2 for extrap."""
UNSHOT_DEG = 45
"""An empty arc wider than this is a side of the subject that was not photographed."""
_STEEP = np.sin(np.radians(75))
"""From higher than this a camera sees no side in particular."""


class HeldOutView(Record):
    name: str
    angle_deg: float
    direction_angle_deg: float
    path_distance: float


class ArmCoverage(Record):
    mean_angle_deg: float
    mean_direction_angle_deg: float
    mean_path_distance: float
    views: tuple[HeldOutView, ...]


class ArmsCoverage(Record):
    interp: ArmCoverage
    extrap: ArmCoverage

    def __getitem__(self, arm: ArmName) -> ArmCoverage:
        return {"interp": self.interp, "extrap": self.extrap}[arm]


class Coverage(Displayed, Document):
    format: Literal["viewgap.coverage"] = "viewgap.coverage"
    scene: SceneIdentity
    rule: Rule
    views: int
    layout: Layout
    mean_nearest_deg: float
    """From each camera to its nearest neighbour, seen from the mean of all centres."""
    largest_gap_deg: float
    """The widest arc about `rule.axis` with no camera; under `heading`, that none faces."""
    arms: ArmsCoverage
    interpolation: bool
    """Whether every 8th view lies close to the others, whatever count the arms hold out."""
    verdict: str
    warnings: tuple[str, ...]
    suggestions: tuple[Suggestion, ...]
    subject: Vector | None = None
    """What an orbit's cameras aim at, in the frame of the scene's own files."""
    unshot_deg: float | None = None
    """The widest arc round the subject with no camera; looking outward, that none faces."""

    def _headline(self) -> str:
        return f"of {self.scene.name!r}: {self.verdict}"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        yield "Suggestion", "Directions"
        yield from ((each.name, each.directions) for each in self.suggestions)


def coverage_of(scene: Scene, split: Split, suggestions: tuple[Suggestion, ...] = ()) -> Coverage:
    poses = Poses.of(scene)
    layout = layout_of(poses)
    arms = ArmsCoverage(
        interp=_arm(scene, split.arms.interp), extrap=_arm(scene, split.arms.extrap)
    )
    standard = arms.interp
    if split.arms.interp.test != poses.names[::PERIOD]:
        standard = _arm(scene, holdout_of(scene, range(0, len(poses.names), PERIOD)))
    interpolation, verdict = _verdict(standard, layout)
    unshot = None if layout == "path" else unshot_arc_deg(poses, layout)[1]
    if unshot is not None:
        verdict = f"{_reach(unshot, layout)} {verdict}"
    subject = np.linalg.solve(scene.world_to_colmap, [*subject_of(poses), 1])[:3]
    warnings = concerns(poses, split)
    if len(arms.extrap.views) < LEAST_COUNT:
        verdict += f" A sector needs {LEAST_COUNT} or more views to test more; raise --count."
    return Coverage(
        scene=split.scene,
        rule=split.rule,
        views=len(poses.names),
        layout=layout,
        mean_nearest_deg=chord_deg(nearest(on_sphere(sightlines(poses)))[0]).mean(),
        largest_gap_deg=widest_arc_deg(bearings_of(poses, split.rule))[1],
        arms=arms,
        interpolation=interpolation,
        verdict=verdict,
        warnings=tuple(warnings),
        suggestions=suggestions,
        subject=subject.tolist() if layout == "orbit" else None,
        unshot_deg=unshot,
    )


def unshot_arc_deg(poses: Poses, layout: Layout) -> tuple[float, float]:
    """Its start, as a bearing about the world's up, and its width."""
    ways = unit(poses.centres - subject_of(poses)) if layout == "orbit" else poses.forwards
    sideways = np.abs(ways @ poses.up) < _STEEP
    return widest_arc_deg(bearings_deg(ways[sideways] if sideways.any() else ways, poses.up))


def bearings_of(poses: Poses, rule: Rule) -> Floats:
    """Each view's azimuth, or under `heading` that of its viewing direction."""
    return bearings_deg(poses.forwards if rule.name == "heading" else sightlines(poses), rule.axis)


def widest_arc_deg(bearings: Floats) -> tuple[float, float]:
    """The start and width of the widest arc that holds no bearing."""
    bearings = np.sort(bearings)
    steps = np.diff(bearings, append=bearings[0] + 360)
    return float(bearings[steps.argmax()]), float(steps.max())


def _arm(scene: Scene, holdout: Holdout) -> ArmCoverage:
    angles = held_out_angles(scene, holdout)
    columns = np.stack([angles.position_deg, angles.direction_deg, angles.path_distance], axis=1)
    means = columns.mean(axis=0)
    return ArmCoverage(
        mean_angle_deg=means[0],
        mean_direction_angle_deg=means[1],
        mean_path_distance=means[2],
        views=tuple(
            HeldOutView(name=name, angle_deg=angle, direction_angle_deg=turn, path_distance=along)
            for name, (angle, turn, along) in zip(holdout.test, columns.tolist(), strict=True)
        ),
    )


def _reach(unshot_deg: float, layout: Layout) -> str:
    way = "go {} the subject" if layout == "orbit" else "look {}"
    if unshot_deg <= UNSHOT_DEG:
        return f"The photos {way.format('all round')}."
    return (
        f"The photos {way.format('only part of the way round')}: an arc of {unshot_deg:.0f}° is "
        "unshot, and no score says anything of that side."
    )


def _verdict(interp: ArmCoverage, layout: Layout) -> tuple[bool, str]:
    # An angle seen from the mean centre means something only if the cameras stand round it.
    if layout == "orbit":
        angle, lie = interp.mean_angle_deg, "stand"
    else:
        angle, lie = interp.mean_direction_angle_deg, "look"
    fact = f"its views {lie} {angle:.1f}° from a training view on average"
    if angle < INTERPOLATION_DEG:
        return True, (
            f"The standard test of this capture is mere interpolation: {fact}. "
            "It says little of views far from the photos."
        )
    return False, f"The standard test of this capture is more than interpolation: {fact}."
