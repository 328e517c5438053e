"""A worker takes seconds to start, so it does that while its parent imports torch and plans."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module

from viewgap.study.executors import ExecutorSettings, local


def head_start(executor: ExecutorSettings, backend: str) -> AbstractContextManager[None]:
    if executor.name != "local" or executor.workers not in (None, 1) or executor.gpus == 0:
        return nullcontext()
    return local.head_start(partial(_warm_up, backend))


def _warm_up(backend: str) -> None:
    import torch

    for module in ("study.work", "methods.gaussian.method", "metrics.pixels"):
        import_module(f"viewgap.{module}")
    if backend != "cpu" and torch.cuda.is_available():
        torch.zeros(1, device="cuda")
