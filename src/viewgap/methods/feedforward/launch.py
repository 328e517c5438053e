"""A small program that becomes another one, in a given folder and with one GPU in sight.

Both models would share their scenes out over all the GPUs that they see. It is run as a file.
"""

import os
import sys

if __name__ == "__main__":
    folder, *words = sys.argv[1:]
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    os.chdir(folder)
    os.execv(words[0], words)
