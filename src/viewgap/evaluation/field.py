"""An Instant-NGP model that viewgap trained, made ready for scoring."""

from dataclasses import dataclass
from pathlib import Path

from viewgap.evaluation.alignment import measure_fit, probe_views
from viewgap.evaluation.arm import Subject, Target, environment_of
from viewgap.evaluation.trail import Trail, file_sha256
from viewgap.methods.ngp.launcher import launcher_for
from viewgap.methods.ngp.model import MODEL_FILE, NgpModel
from viewgap.spec.errors import ViewgapError
from viewgap.splats.backend import Backend
from viewgap.splats.memory import explain_memory_errors


@dataclass(frozen=True, eq=False)
class FieldFile:
    path: Path
    trail: Trail
    model: NgpModel
    backend: Backend

    def subject(self, target: Target, name: str | None, check: bool) -> Subject:
        # A model with scores in this very scene is in its frame, however little it has learnt.
        probes = probe_views(target) if check and not self.trail.own else []
        if probes and (fault := measure_fit(self.model, target.photos, probes).fault):
            raise ViewgapError(
                f"{self.path} does not line up with the scene: {fault}. Give the scene that it "
                "was trained on. To score it as it is, add --no-alignment-check."
            )
        method = self.trail.record(name, self.trail.source(self.path))
        method = method.model_copy(update={"model_sha256": file_sha256(self.path)})
        return Subject(self.model, method, environment_of(self.backend), None, self.trail.verified)


def open_field(path: Path, trail: Trail, backend: Backend) -> FieldFile:
    if path.name != MODEL_FILE:
        raise ViewgapError(
            f"{path} is not a model that viewgap can render. Give an {MODEL_FILE} under that "
            "name, or score the method's images with --renders."
        )
    with explain_memory_errors():
        model = NgpModel.load(path.parent, launcher_for(backend.device))
    return FieldFile(path, trail, model, backend)
