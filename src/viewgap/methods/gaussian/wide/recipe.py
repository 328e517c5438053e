"""The student: it learns from the photos, and from its teachers' mean render at virtual cameras."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt
from torch import Tensor

from viewgap.hooks import Camera, Run, Step
from viewgap.methods.gaussian.hook import Weight
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.recipes.original import Original
from viewgap.methods.gaussian.wide.exposure import Exposures
from viewgap.methods.gaussian.wide.poses import clearance, virtual_cameras
from viewgap.methods.gaussian.wide.teacher import Teacher
from viewgap.splats.backend import Rates
from viewgap.splats.memory import available_memory

LEAST_TEACHER_STEPS = 3_000
MOST_TEACHING = 1.5
"""The teachers' steps together, over the student's."""
MOST_BYTES = 4 * 2**30
"""Of the teachers' renders. Large photos get fewer virtual cameras."""
CARD_SHARE = 0.2
STEPS_A_CAMERA = 5
"""A short schedule would not get round to more cameras than this allows."""
_AS_IN_3DGS = {"ssim_weight", "grow_gradient", "means_rate"}
KINDS: tuple[dict[str, JsonValue], ...] = (
    {},
    {"sky_last": True, "stereo_views": 0},
    {"sky_last": True, "near_zone": 0, "fade": 1, **Original().model_dump(include=_AS_IN_3DGS)},
    {"sh_degree": 1},
)
"""How the teachers differ from the student. Those of one kind would share more of their errors."""


class Wide(Teacher):
    scheduled: ClassVar[tuple[str, ...]] = (*Teacher.scheduled, "teacher_steps")

    teachers: NonNegativeInt = 4
    teacher_steps: PositiveInt = 7_500
    varied_teachers: bool = True
    """Whether they are of each of the `KINDS` in turn, or all of the first."""
    even_exposure: bool = True
    """Whether they learn from photos that were brought to one exposure."""
    virtual_cameras: PositiveInt = 1_200
    virtual_every: Annotated[int, Field(ge=2)] = 3
    """One step in this many is virtual."""
    virtual_weight: Weight = 0.5
    sh_rest_rate: Weight = 3e-4
    """The student's alone. The teachers keep 3DGS's, with which they extrapolate better."""
    final_rate_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    """From `fade_before` on, the rates of all but the means fall to this share."""

    _virtual: list[tuple[Camera, Tensor]]

    def scaled(self, ratio: float) -> Self:
        """A short schedule has fewer teachers, or none: one that has not converged does harm."""
        scaled = super().scaled(ratio)
        steps = max(scaled.teacher_steps, LEAST_TEACHER_STEPS)
        count = min(self.teachers, int(MOST_TEACHING * scaled.steps / steps))
        return scaled.model_copy(update={"teacher_steps": steps, "teachers": count * (count > 1)})

    def prepare(self, run: Run) -> None:
        super().prepare(run)
        if not self.teachers:
            return
        exposures = Exposures.of(run) if self.even_exposure else None
        teachers = [self._teacher(number, exposures, run) for number in range(self.teachers)]
        size = 3 * max(camera.width * camera.height for camera in run.cameras)
        count = min(self.virtual_cameras, MOST_BYTES // size, run.steps // STEPS_A_CAMERA + 1)
        is_card = run.device.type == "cuda"
        fits = is_card and count * size < CARD_SHARE * available_memory(run.device)
        home = run.device if fits else "cpu"
        cameras = virtual_cameras(run, count)
        gains = exposures.at(cameras) if exposures else torch.ones(count, 3, device=run.device)
        self._virtual = [
            (camera, _mean_render(teachers, camera, gain).to(home))
            for camera, gain in zip(cameras, gains, strict=True)
        ]

    def _teacher(self, number: int, exposures: Exposures | None, run: Run) -> GaussianModel:
        shared = self.model_dump(include=set(Teacher.model_fields) - {"sh_rest_rate"})
        recipe = Teacher(**shared | KINDS[number % len(KINDS) if self.varied_teachers else 0])
        recipe._shell, recipe._stereo, recipe._exposures = self._shell, self._stereo, exposures
        model = run.train(recipe, steps=self.teacher_steps)
        # What is much nearer to a camera than any surface ever was is a floater.
        near = max(model.conventions.near, clearance(run.cameras, run).min() / 2)
        clipped = model.conventions.model_copy(update={"near": float(near)})
        return GaussianModel(model.gaussians, clipped, run.backend)

    def rates(self, step: int, extent: float) -> Rates:
        rates = super().rates(step, extent)
        if step <= self.fade_before:
            return rates
        share = self.final_rate_share ** (
            (step - self.fade_before) / (self.steps - self.fade_before)
        )
        return Rates(rates.means, *(share * rate for rate in rates[1:]))

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        turn, rest = divmod(number, self.virtual_every)
        if rest or not self.teachers:
            return step
        camera, render = self._virtual[turn % len(self._virtual)]
        return replace(step, camera=camera, photo=render, mask=None, weight=self.virtual_weight)


def _mean_render(teachers: Sequence[GaussianModel], camera: Camera, gain: Tensor) -> Tensor:
    renders = torch.stack([teacher.render(camera, depth=False).colour for teacher in teachers])
    return (255 * gain * renders.clamp(0, 1).mean(0)).clamp(max=255).round().byte().contiguous()
