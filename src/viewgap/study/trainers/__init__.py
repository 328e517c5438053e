"""The kinds of method, each made into the two stages of a job."""

from viewgap.methods.plugin import Plugin
from viewgap.methods.registry import make_method
from viewgap.study.options import TrainingOptions
from viewgap.study.trainers.base import Trainer
from viewgap.study.trainers.built_in import BuiltInTrainer
from viewgap.study.trainers.command import CommandTrainer
from viewgap.study.trainers.plugin import PluginTrainer

__all__ = ["Trainer", "make_trainer"]


def make_trainer(options: TrainingOptions) -> Trainer:
    """Raises at once if anything in the options is wrong."""
    if options.command is not None:
        return CommandTrainer(options, options.command)
    method = make_method(options.method)
    if isinstance(method, Plugin):
        return PluginTrainer(options, method)
    return BuiltInTrainer(options, method)
