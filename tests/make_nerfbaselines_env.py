"""Install NerfBaselines in an environment of its own, where the export tests run its loader.

It cannot share ours, since it needs NumPy 1.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

VERSION = "1.2.12"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ENV = CACHE / "viewgap-tests" / f"nerfbaselines-{VERSION}"
PYTHON = ENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
READY = ENV / "ready"

LOADER_NEEDS = ("numpy<2", "pillow", "tqdm", "typing-extensions", "click")


def main():
    if not (READY.exists() and PYTHON.exists()):
        venv.create(ENV, clear=True, with_pip=False, symlinks=os.name != "nt")
        install = [sys.executable, "-m", "pip", "--python", PYTHON, "install", "--quiet"]
        subprocess.run([*install, *LOADER_NEEDS], check=True)
        subprocess.run([*install, "--no-deps", f"nerfbaselines=={VERSION}"], check=True)
        READY.touch()
    print(PYTHON)


if __name__ == "__main__":
    main()
