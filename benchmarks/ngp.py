"""Run NGP with the source of each checkout in turn, to compare their speed and scores.

python benchmarks/ngp.py src OTHER/src -o DIR -- SCENE [options of `viewgap run`]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import viewgap


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", type=os.path.abspath)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options, for_run = parser.parse_known_args()

    run = [sys.executable, "-m", "viewgap", "run", "--method=ngp", "--metrics=psnr,ssim"]
    for number, source in enumerate(options.sources):
        paths = os.pathsep.join([source, os.environ.get("PYTHONPATH", "")])
        folder = options.output / str(number)
        command = [*run, "-o", folder, *(word for word in for_run if word != "--")]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, check=True, stdout=2)
        for arm in ("interp", "extrap"):
            result = viewgap.Result.load(folder / arm / "result.json")
            scores = f"PSNR {result.mean.psnr:.2f}, SSIM {result.mean.ssim:.4f}"
            seconds, device = result.method.training.seconds, result.environment.device
            print(f"{source}, {arm}: {seconds:.1f} s, {scores}, on {device}", flush=True)


if __name__ == "__main__":
    main()
