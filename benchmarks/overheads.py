"""Time a whole run against its training loops, and then what `--explain` adds to it.

python benchmarks/overheads.py SCENE -o DIR [--holdout FILE] [--lens ignore] [--steps N] [--folds]

The explanation is added to the finished folder, so its time also has a second check of that folder
and a second report. It is left out with `--folds`.
"""

import argparse
from pathlib import Path
from time import perf_counter

import viewgap


def timed(**options):
    began, tasks = perf_counter(), {}

    def note(task, *_):
        tasks.setdefault(task, [perf_counter() - began, 0])[1] = perf_counter() - began

    viewgap.run(**options, progress=note)
    for task, (first, last) in tasks.items():
        print(f"  {task}: from {first:.1f} to {last:.1f} s")
    return perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--holdout")
    parser.add_argument("--lens", default="undistort")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--folds", action="store_true")
    options = vars(parser.parse_args())

    whole = timed(**options)
    results = [viewgap.Result.load(path) for path in options["output"].rglob("result.json")]
    loops = sum(
        {each.method.model_sha256: each.method.training.seconds for each in results}.values()
    )
    device = results[0].environment.device
    print(f"run: {whole:.1f} s, {whole / loops:.2f} times its loops' {loops:.1f} s, on {device}")
    if not options["folds"]:
        added = timed(**options, explain=True)
        print(f"--explain: {added:.1f} s, {added / whole:.0%} of the run", flush=True)


if __name__ == "__main__":
    main()
