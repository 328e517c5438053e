"""The regularisers of the paper's Appendix K, by name. Each combines with any recipe."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from scipy.spatial.transform import Rotation

from viewgap.methods.gaussian.hook import Degrees, Hook, Run, Weight
from viewgap.methods.gaussian.randomness import Purpose
from viewgap.scene.model import Camera
from viewgap.splats import forces
from viewgap.splats.backend import Step, TrainingState


class Dropout(Hook):
    """Each step sees only some of the Gaussians."""

    rate: Annotated[float, Field(ge=0, lt=1)] = 0.3

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        key = int(run.random(Purpose.DROPOUT, number - 1).integers(2**63))
        return replace(step, dropout=forces.Dropout(self.rate, key))


class Jitter(Hook):
    """Each photo is fitted from a slightly wrong place."""

    angle_deg: Degrees = 2.0
    """The largest swing about the subject."""

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        rng = run.random(Purpose.JITTER, number)
        camera = orbited(step.camera, run.subject_depth, rng.uniform(0, self.angle_deg), rng)
        return replace(step, camera=camera)


class ShAnnealing(Hook):
    """Geometry settles before colour may depend on the view."""

    scheduled: ClassVar[tuple[str, ...]] = ("every",)

    every: PositiveInt = 7_500
    """The steps from one SH degree to the next."""

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        return replace(step, sh_degree=min(step.sh_degree, number // self.every))


class ViewDependence(Hook):
    """A penalty on colour that changes when the camera moves a little."""

    angle_deg: Degrees = 5.0
    weight: Weight = 0.5
    """Of the mean absolute change of colour, over Gaussians and channels."""

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        rng = run.random(Purpose.VIEW_DEPENDENCE, number - 1)
        moved = orbited(step.camera, run.subject_depth, self.angle_deg, rng)
        return replace(step, view_penalty=forces.OtherView(moved, self.weight))


class ScalePenalty(Hook):
    """A penalty on the size of Gaussians."""

    weight: Weight = 0.05
    """Of the mean scale, as a share of the scene's extent."""

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        scale = step.penalties.scale + self.weight / run.extent
        return replace(step, penalties=step.penalties._replace(scale=scale))


class CoverageAware(Hook):
    """SH resets, a virtual camera, and a penalty on opacity's entropy."""

    scheduled: ClassVar[tuple[str, ...]] = ("reset_every", "reset_before")

    reset_every: PositiveInt = 3_000
    reset_before: PositiveInt = 15_000
    angle_deg: Degrees = 10.0
    virtual_weight: Weight = 0.1
    """Of the loss between the virtual camera's render and its render at SH degree 0."""
    entropy_weight: Weight = 0.01
    """Of the mean binary entropy of opacity, in nats."""

    def is_due(self, number: int, run: Run) -> bool:
        return number < self.reset_before and number % self.reset_every == 0

    def after_step(self, state: TrainingState, run: Run) -> None:
        for group in (state.gaussians, state.first_moments, state.second_moments):
            group.sh_rest.zero_()

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        entropy = step.penalties.entropy + self.entropy_weight
        virtual = None
        if step.sh_degree and self.virtual_weight:
            rng = run.random(Purpose.VIRTUAL_CAMERA, number - 1)
            camera = orbited(step.camera, run.subject_depth, self.angle_deg, rng)
            virtual = forces.OtherView(camera, self.virtual_weight)
        penalties = step.penalties._replace(entropy=entropy)
        return replace(step, penalties=penalties, virtual_view=virtual)


REGULARISERS: dict[str, type[Hook]] = {
    "dropout": Dropout,
    "jitter": Jitter,
    "sh-anneal": ShAnnealing,
    "view-dependence": ViewDependence,
    "scale": ScalePenalty,
    "coverage-aware": CoverageAware,
}


def orbited(camera: Camera, depth: float, angle_deg: float, rng: np.random.Generator) -> Camera:
    """Swung by this angle, in a random direction, about the point `depth` ahead of it."""
    direction = rng.uniform(0, 2 * np.pi)
    axis = np.array([np.cos(direction), np.sin(direction), 0])
    turn, pivot = Rotation.from_rotvec(angle_deg * axis, degrees=True).as_matrix(), (0, 0, depth)
    translation = turn @ (camera.translation - pivot) + pivot
    return replace(camera, rotation=turn @ camera.rotation, translation=translation)
