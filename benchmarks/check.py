"""Time the command `check`, start-up included: python benchmarks/check.py SCENE [OPTION ...]"""

import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        began = perf_counter()
        command = [sys.executable, "-m", "viewgap", "check", *sys.argv[1:], "-o", folder]
        subprocess.run(command, check=True)
        print(f"check: {perf_counter() - began:.1f} s")
