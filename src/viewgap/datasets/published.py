"""The paper's published numbers, digit for digit. viewgap measured none of them.

Scenes and methods are named as viewgap names them. Every gap is in dB of PSNR unless it says
otherwise, and is the paper's own: it can differ in the last digit from interp minus extrap.
"""

from functools import cache
from pathlib import Path
from typing import Literal

from viewgap.spec.files import Document, Record


class Row(Record):
    table: str
    """Where the paper gives it, such as "Table 3"."""


class BenchmarkScene(Record):
    name: str
    dataset: Literal["Mip-NeRF 360", "Tanks and Temples", "HY-World 2.0"]
    photos: str | None
    """The photo folder that the paper used, where it says."""


class Psnr(Row):
    """Tables 2, 3 and 6."""

    scene: str
    method: str
    interp: float
    extrap: float
    gap: float
    seeds: int = 1
    interp_std: float | None = None
    extrap_std: float | None = None
    gap_std: float | None = None


class Sectors(Row):
    """Table 4: the gap of 3dgs over eight sectors."""

    scene: str
    mean: float
    std: float
    least: float
    most: float


class Harmonics(Row):
    """Table 5: the gap of 3dgs, seed 0, by SH degree."""

    scene: str
    gap_sh0: float
    gap_sh3: float
    diffuse_percent: int
    sh_hurts_extrap: bool


class Selection(Row):
    """Table 7: adding views by coverage, minus the mean of five random choices."""

    scene: str
    added: int
    advantage: float


class Metrics(Row):
    """Tables 8 (3dgs, seed 0) and 12 (copy). Each pair is (interp, extrap)."""

    scene: str
    method: str
    psnr: tuple[float, float]
    gap: float
    ssim: tuple[float, float]
    lpips: tuple[float, float] | None = None


class SameImage(Row):
    """Table 11: the gap of 3dgs on the views that both arms hold out."""

    scene: str
    shared: int
    gap: float


class FeedForward(Row):
    """Tables 13 and 14: two context views, at 256x256, on scenes the model was not trained for."""

    scene: str
    method: str
    gaps: tuple[float, float, float]
    """For the context seeds 42, 123 and 7."""
    gap: float
    gap_std: float


class InDomain(Row):
    """Section 7: RealEstate10K, with near and far targets in place of the two holdouts."""

    method: str
    interp: float
    extrap: float
    gap: float


class Regulariser(Row):
    """Table 16: the mean change in the extrap arm's PSNR against plain 3dgs."""

    method: str
    label: str
    """The paper's own name for it."""
    change: float
    improved: int
    scenes: int


class Baselines(Document):
    format: Literal["viewgap.baselines"] = "viewgap.baselines"
    source: str
    scenes: tuple[BenchmarkScene, ...]
    psnr: tuple[Psnr, ...]
    metrics: tuple[Metrics, ...]
    sectors: tuple[Sectors, ...]
    harmonics: tuple[Harmonics, ...]
    selection: tuple[Selection, ...]
    same_image: tuple[SameImage, ...]
    feed_forward: tuple[FeedForward, ...]
    in_domain: tuple[InDomain, ...]
    regularisers: tuple[Regulariser, ...]

    def scene(self, name: str) -> BenchmarkScene | None:
        return next((scene for scene in self.scenes if scene.name == name), None)

    def psnr_of(self, scene: str, method: str) -> Psnr | None:
        return next((row for row in self.psnr if (row.scene, row.method) == (scene, method)), None)


@cache
def published() -> Baselines:
    return Baselines.load(Path(__file__).with_suffix(".json"))
