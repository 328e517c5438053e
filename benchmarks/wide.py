"""Time 3dgs-wide against 3DGS on the interp arm, with its stereo, teachers and their checkpoints.

python benchmarks/wide.py SCENE -o DIR [--holdout FILE] [--lens ignore] [--steps N]
"""

import argparse
from pathlib import Path
from time import perf_counter

import viewgap


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene")
    parser.add_argument("-o", "--output", type=Path, required=True, help="for the two models")
    parser.add_argument("--holdout")
    parser.add_argument("--lens", default="undistort")
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()

    scene = viewgap.load_scene(options.scene)
    split = viewgap.split(scene, holdout=options.holdout)
    arm = {"split": split, "arm": "interp", "lens": options.lens}
    viewgap.train(scene, **arm, steps=10)  # Imports and compiles.
    times = []
    for method in ("3dgs", "3dgs-wide"):
        began, output = perf_counter(), options.output / method
        model = viewgap.train(scene, **arm, method=method, steps=options.steps, output=output)
        times.append((model.training.seconds, perf_counter() - began))
        print(f"{method}: {times[-1][0]:.1f} s of training, {times[-1][1]:.1f} s in all, {model}")
    ratios = " and ".join(f"{wide / plain:.2f}" for plain, wide in zip(*times, strict=True))
    print(f"3dgs-wide takes {ratios} times as long, on {model.backend.device_name}")


if __name__ == "__main__":
    main()
