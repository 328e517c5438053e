"""How long planning 5,000 jobs takes: python -m benchmarks.planning

Ten generated scenes of 300 views, with tiny photos. Planning also reads every photo file once for
its checksum, which on real scenes goes at the speed of the disk.
"""

import tempfile
from pathlib import Path
from time import perf_counter

import viewgap
from tests.tiny import write_scene

STUDY = """
methods = ["3dgs", "mip-splatting", "3dgs-mcmc"]
seeds = 3
backend = "cpu"
[experiments.pair]
[experiments.sectors]
[experiments.folds]
[experiments.ablation]
[experiments.selection]
scored_on = ["remaining"]
repeats = 7
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scenes = [write_scene(folder / f"scene{i}", 295 + i, (16, 16)).name for i in range(10)]
        file = folder / "study.toml"
        for title, chosen in (("Imports, with one scene", scenes[:1]), ("Planning", scenes)):
            file.write_text(f"scenes = {chosen}{STUDY}")
            start = perf_counter()
            jobs = viewgap.run_study(file, output=folder / "out", dry_run=True).jobs
            print(f"{title}: {len(jobs):,} jobs in {perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
