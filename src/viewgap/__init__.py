"""Measure how well a 3D reconstruction renders views far from its training photos."""

from viewgap.analysis.gap import Gap
from viewgap.api.audit import audit
from viewgap.api.baselines import baselines
from viewgap.api.coverage import coverage
from viewgap.api.evaluate import evaluate
from viewgap.api.export import export
from viewgap.api.fetch import fetch
from viewgap.api.inputs import load_scene
from viewgap.api.report import make_report
from viewgap.api.run import demo, run
from viewgap.api.split import split
from viewgap.protocol.holdout import Split
from viewgap.results.records import Result
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError
from viewgap.study.summary import Summary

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
    "fetch",
    "load_scene",
    "make_report",
    "run",
    "split",
]
