"""The student: it learns from the photos, and from its teachers' mean render at virtual cameras."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from viewgap.hooks import Camera, Run, Step
from viewgap.methods.gaussian.hook import Weight
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.wide.poses import virtual_cameras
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


class Wide(Teacher):
    scheduled: ClassVar[tuple[str, ...]] = (*Teacher.scheduled, "teacher_steps")

    teachers: NonNegativeInt = 4
    teacher_steps: PositiveInt = 7_500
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
        recipe = Teacher(**self.model_dump(include=set(Teacher.model_fields) - {"sh_rest_rate"}))
        recipe._added = self._added
        teachers = [run.train(recipe, steps=self.teacher_steps) for _ in range(self.teachers)]
        size = 3 * max(camera.width * camera.height for camera in run.cameras)
        count = min(self.virtual_cameras, MOST_BYTES // size, run.steps // STEPS_A_CAMERA + 1)
        is_card = run.device.type == "cuda"
        fits = is_card and count * size < CARD_SHARE * available_memory(run.device)
        home = run.device if fits else "cpu"
        self._virtual = [
            (camera, _mean_render(teachers, camera).to(home))
            for camera in virtual_cameras(run, count)
        ]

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


def _mean_render(teachers: Sequence[GaussianModel], camera: Camera) -> Tensor:
    renders = torch.stack([teacher.render(camera, depth=False).colour for teacher in teachers])
    return (255 * renders.clamp(0, 1).mean(0)).round().byte().contiguous()
