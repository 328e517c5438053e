"""Measure how well a 3D reconstruction renders views far from its training photos."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported at its first use, so that a command loads only what it needs.
_HOMES = {
    "Gap": "viewgap.analysis.gap",
    "Result": "viewgap.results.records",
    "Scene": "viewgap.scene.model",
    "Split": "viewgap.protocol.holdout",
    "Summary": "viewgap.study.summary",
    "ViewgapError": "viewgap.spec.errors",
    "audit": "viewgap.api.audit",
    "baselines": "viewgap.api.baselines",
    "coverage": "viewgap.api.coverage",
    "demo": "viewgap.api.run",
    "evaluate": "viewgap.api.evaluate",
    "export": "viewgap.api.export",
    "feedforward": "viewgap.api.feedforward",
    "fetch": "viewgap.api.fetch",
    "load_scene": "viewgap.api.inputs",
    "make_report": "viewgap.api.report",
    "run": "viewgap.api.run",
    "run_study": "viewgap.api.study",
    "split": "viewgap.api.split",
}

if TYPE_CHECKING:
    from viewgap.analysis.gap import Gap
    from viewgap.api.audit import audit
    from viewgap.api.baselines import baselines
    from viewgap.api.coverage import coverage
    from viewgap.api.evaluate import evaluate
    from viewgap.api.export import export
    from viewgap.api.feedforward import feedforward
    from viewgap.api.fetch import fetch
    from viewgap.api.inputs import load_scene
    from viewgap.api.report import make_report
    from viewgap.api.run import demo, run
    from viewgap.api.split import split
    from viewgap.api.study import run_study
    from viewgap.protocol.holdout import Split
    from viewgap.results.records import Result
    from viewgap.scene.model import Scene
    from viewgap.spec.errors import ViewgapError
    from viewgap.study.summary import Summary
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Gap",
    "Result",
    "Scene",
    "Split",
    "Summary",
    "ViewgapError",
    "audit",
    "baselines",
    "coverage",
    "demo",
    "evaluate",
    "export",
    "feedforward",
    "fetch",
    "load_scene",
    "make_report",
    "run",
    "run_study",
    "split",
]
