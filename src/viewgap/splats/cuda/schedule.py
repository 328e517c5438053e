"""A batch of frames on the card, which the kernels work through with no word from the host."""

import struct
from collections.abc import Sequence
from math import nan, sqrt
from typing import NamedTuple

import torch
from torch import Tensor

from viewgap.kernels.device import Device
from viewgap.scene.model import Camera
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import ADAM_BETAS, Step
from viewgap.splats.cuda.constants import FIXED_ONE, FRAME_BYTES, WARP
from viewgap.splats.cuda.stages import load_kernel

# Frame and the start of Control, in common.cuh.
_FRAME = struct.Struct("<2Q36f5if2Q6f")
_CONTROL_WORDS = 3
_FILTERS = ("classic", "mip", "antialiased")
_NO_LEARNING, _PLAIN = (0,) * 11, (1, *(0,) * 8)


class Outcome(NamedTuple):
    losses: list[float]
    """Of the steps that were finished. The rest changed nothing, for want of room for pairs."""
    pairs: int
    """The room that the last step to begin asked for."""


class Schedule:
    def __init__(
        self, device: Device, frames: Sequence[bytes], camera: Tensor | None = None
    ) -> None:
        """`camera` is as in `UnreadCamera`, and overrides the frames' own."""
        self._camera, self._wait = camera, device.wait
        self._take_frame, self._device = load_kernel(device, "take_frame"), device.torch_device
        self.frames = self.upload(frames)
        words = _CONTROL_WORDS + FRAME_BYTES // 8
        self._words = self.frames.new_zeros(words + 2 * len(frames), dtype=torch.int64)
        self.control, self.losses = self._words[:words], self._words[words:]

    @property
    def sources(self) -> list[Tensor]:
        return [self.frames] if self._camera is None else [self.frames, self._camera]

    def upload(self, frames: Sequence[bytes]) -> Tensor:
        return _joined(frames).to(self._device, non_blocking=True)

    def fill(self, index: int, frames: Sequence[bytes]) -> None:
        """Replace the frames from this one on, without waiting for the card."""
        joined = _joined(frames)
        self.frames.narrow(0, index * FRAME_BYTES, len(joined)).copy_(joined, non_blocking=True)

    def begin_step(self, virtual_frames: Tensor | None = None) -> None:
        """With the step's own frame, or with its virtual view's, which `resume_step` then ends."""
        frames = self.frames if virtual_frames is None else virtual_frames
        self._take_frame(1, WARP, self.control, frames, True, self._camera)

    def resume_step(self) -> None:
        self._take_frame(1, WARP, self.control, self.frames, False, self._camera)

    def halted(self) -> bool:
        """Whether a step has had no room for its pairs. Waits for the card."""
        self._wait()
        return bool(self.control[1])

    def outcome(self) -> Outcome:
        """Waits for the card."""
        self._wait()
        words = self._words.tolist()
        begun, halted, pairs = words[:_CONTROL_WORDS]
        losses = words[len(self.control) :][: 2 * (begun - halted)]
        marked = zip(losses[::2], losses[1::2], strict=True)
        return Outcome([nan if broken else total / FIXED_ONE for total, broken in marked], pairs)


def _joined(frames: Sequence[bytes]) -> Tensor:
    return torch.frombuffer(bytearray().join(frames), dtype=torch.uint8)


def view_frame(camera: Camera, conventions: RenderConventions, sh_degree: int) -> bytes:
    return _pack(camera, conventions, sh_degree)


def virtual_frame(step: Step, photo: Tensor) -> bytes:
    """The kernels write the `photo` themselves. Zeros for a step without a virtual view."""
    if step.virtual_view is None:
        return bytes(FRAME_BYTES)
    (camera, weight), learning = step.virtual_view, (step.ssim_weight, *_NO_LEARNING[1:])
    words = (photo.data_ptr(), 0)
    return _pack(camera, step.conventions, step.sh_degree, words, learning, (weight, *_PLAIN[1:]))


def step_frame(step: Step, number: int = 1, gaussians: int = 1) -> bytes:
    """The frame for Adam's step `number`. Photo and mask must stay on the card till it has run."""
    first, second = 1 - ADAM_BETAS[0] ** number, 1 - ADAM_BETAS[1] ** number
    adam = [*[rate / first for rate in step.rates], 1 / sqrt(second)]
    share, (opacity, scale, entropy) = 1 / max(gaussians, 1), step.penalties
    other = step.view_penalty if step.sh_degree else None
    forces = (share * opacity, share * scale / 3, step.noise.size)
    words, learning = (step.photo.data_ptr(), step.noise.key), (step.ssim_weight, *adam, *forces)
    changes = (
        *(step.weight, 0 if step.mask is None else step.mask.data_ptr()),
        *(step.dropout.key, step.dropout.rate, share * entropy),
        *((share * other.weight / 3, *other.camera.centre) if other else [0] * 4),
    )
    return _pack(step.camera, step.conventions, step.sh_degree, words, learning, changes)


def _pack(
    camera: Camera,
    rules: RenderConventions,
    sh_degree: int,
    words: tuple[int, int] = (0, 0),
    learning: Sequence[float] = _NO_LEARNING,
    changes: Sequence[float] = _PLAIN,
) -> bytes:
    return _FRAME.pack(
        *words,
        *camera.rotation.ravel().tolist(),
        *camera.translation.tolist(),
        *camera.centre.tolist(),
        *(camera.fx, camera.fy, camera.cx, camera.cy),
        *(rules.near, rules.dilation, rules.alpha_cap, *rules.background),
        *learning,
        *(camera.width, camera.height, sh_degree),
        *(_FILTERS.index(rules.filter_2d), rules.bounds == "square"),
        *changes,
    )
