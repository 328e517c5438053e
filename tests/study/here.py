"""An executor without workers, which would each take seconds to import torch."""

import pickle

from viewgap.study.executors.task import ending, perform


def execute_here(tasks, settings, folder):
    for index, task in enumerate(tasks):
        yield ending(index, perform(pickle.loads(pickle.dumps(task)), lambda _: None, 1))
