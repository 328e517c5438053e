"""What the tests' tasks do. Workers import this module, so it stays light."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from functools import partial

from tests.study.executors.watching import await_file
from viewgap.spec.errors import ViewgapError


def chatter(progress):
    print("printed")
    logging.getLogger("viewgap.test").info("logged")
    subprocess.run([sys.executable, "-S", "-c", "print('from a child')"], check=True)
    print(f"pid {os.getpid()}")
    progress("Training", 1, 4)


def refuse(progress):
    raise ViewgapError("a photo is missing")


def divide(progress):
    print(1 / 0)


def crash(progress):
    print("last words", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def leave(rest, progress):
    return rest


def refuse_once_begun(begun):
    """A rest that fails while the next task runs."""
    logging.getLogger("viewgap.test").info("finishing")
    await_file(begun)
    refuse(None)


def meet(own, other, progress=None):
    """Ends only if the other runs at the same time."""
    own.write_text("here")
    await_file(other)
    logging.getLogger("viewgap.test").info("%s met", own.name)


def meet_ahead(own, other, progress):
    meet(own, other)
    return partial(logging.getLogger("viewgap.test").info, "the last rest")


def note_pid(pid_file):
    pid_file.write_text(str(os.getpid()))


def hang(pid_file, progress):
    """Holds the interpreter, as compiled code may."""
    note_pid(pid_file)
    progress("Training", 1, 2)
    ctypes.PyDLL(None).sleep(120)


def resume(checkpoint, progress):
    """Gets halfway and waits to be interrupted. Called again, it finishes."""
    if checkpoint.exists():
        print(f"resumed from {checkpoint.read_text()}")
        return
    print(f"pid {os.getpid()}", flush=True)
    checkpoint.write_text("step 5")
    progress("Training", 5, 10)
    time.sleep(120)
    raise TimeoutError("never interrupted")
