"""A Gaussian model that some trainer saved, made ready for scoring."""

import hashlib
from pathlib import Path

from viewgap.evaluation.arm import Subject, environment_of
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.results.records import MethodRecord
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import Backend
from viewgap.splats.ply import read_ply


def open_splat_file(path: Path, sh_degree: int | None, backend: Backend) -> Subject:
    gaussians, conventions = read_ply(path)
    if sh_degree is None:
        sh_degree = gaussians.sh_degree
    if not 0 <= sh_degree <= gaussians.sh_degree:
        raise ViewgapError(
            f"{path} has no SH degree {sh_degree}. "
            f"Choose --sh-degree from 0 to {gaussians.sh_degree}."
        )
    model = GaussianModel(gaussians, conventions or RenderConventions(), backend)
    method = MethodRecord(name="external", model_sha256=file_sha256(path))
    return Subject(model, method, environment_of(backend), sh_degree)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
