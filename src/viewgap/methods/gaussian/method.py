"""Any Gaussian recipe, with any further hooks, as a `Method`."""

from pathlib import Path

from viewgap.methods.base import Context, Method, TrainingScene, last_step
from viewgap.methods.gaussian.loop import Loop
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.methods.gaussian.settings import hooks_of
from viewgap.results.identity import CODE
from viewgap.results.records import Training
from viewgap.spec.files import sha256_of
from viewgap.spec.rendering import BLACK, RenderConventions
from viewgap.spec.settings import MethodSettings
from viewgap.splats.memory import explain_memory_errors
from viewgap.splats.ply import read_ply


class GaussianMethod(Method):
    def __init__(self, kind: type[Recipe], asked: MethodSettings) -> None:
        self.hooks = hooks_of(kind, asked)
        self._last = last_step(asked, self.hooks.recipe.steps)
        code = {f"{name}.{CODE}": own.sha256[:12] for name, own in asked.own.items()}
        self.settings = {**self.hooks.settings, **code, "stop_at": self._last}
        self.can_overlap = not asked.own
        rules = kind().conventions(BLACK).model_dump(exclude_defaults=True)
        self.code_sha256 = sha256_of(rules, kind.revision)

    def fit(self, scene: TrainingScene, context: Context) -> GaussianModel:
        assert context.backend is not None
        with explain_memory_errors():
            loop = Loop(scene, self.hooks, context)
            state, seconds = loop.run(self._last)
        model = GaussianModel(state.gaussians, loop.conventions, context.backend)
        model.training = Training(
            steps=state.steps_done,
            seconds=seconds,
            start="points" if loop.has_points else "random",
            gaussians=len(state.gaussians),
        )
        return model

    def load(self, path: Path, context: Context) -> GaussianModel:
        assert context.backend is not None
        gaussians, conventions = read_ply(path)
        return GaussianModel(gaussians, conventions or RenderConventions(), context.backend)
