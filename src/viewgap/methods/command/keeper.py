"""A small program that ends a process group once its own input closes.

The system closes that pipe however viewgap ends, even by SIGKILL, so no trainer is left behind
holding the GPU. It is run as a file, and imports only the standard library.
"""

import os
import signal
import sys
import time
from contextlib import suppress

GRACE_S = 5


def end_group(group: int) -> None:
    # macOS answers PermissionError for a group of which only zombies are left.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        deadline = time.monotonic() + GRACE_S
        while time.monotonic() < deadline:
            os.killpg(group, 0)
            time.sleep(0.01)
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    if told := sys.stdin.read():
        end_group(int(told))
