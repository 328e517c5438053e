"""The step at which a trainer saved a model, a render or scores, going by its path."""

import re
from pathlib import Path

ENDINGS = (
    r"iteration_N/[^/]+",
    r"(?:ckpt|point_cloud|export)_N(?:_rank0)?\.\w+",
    r"ours_N/(?:renders|test_preds_-?\d+)/[^/]+",
    r"[^/]+\.json/ours_N",
    r"val_stepN_\d+\.\w+",
    r"eval_N/[^/]+",
    r"predictions-N(?:\.tar\.gz)?/color/.+",
)


def saved_step(path: Path) -> int | None:
    for ending in ENDINGS:
        if match := re.search("/" + ending.replace("N", "([0-9]{1,9})") + "$", path.as_posix()):
            return int(match[1])
    return None
