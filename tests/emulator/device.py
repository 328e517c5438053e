"""A stand-in for `viewgap.kernels.device.Device` that runs the same CUDA source on the CPU."""

import ctypes
import itertools
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch

from viewgap.kernels.device import packed

FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"]


@cache
def _library(source):
    kernels = re.findall(
        r"__global__ void (?:__launch_bounds__.*\n)?(\w+)", source.path.read_text()
    )
    program = [f'#include "{path}"' for path in (Path(__file__).with_name("cuda.h"), source.path)]
    program += [f"EXPORT({kernel})" for kernel in kernels]
    with TemporaryDirectory() as folder:
        library = Path(folder, "kernels.so")
        command = ["g++", *FLAGS, *source.definitions, "-x", "c++", "-", "-o", library]
        # Otherwise a kernel named like a function of the C library would call that function.
        command.append("-Wl,-Bsymbolic")
        subprocess.run(command, input="\n".join(program), text=True, check=True)
        return ctypes.CDLL(str(library))


class EmulatedDevice:
    name = "emulator"
    processors = 2
    torch_device = torch.device("cpu")

    def __init__(self, seed=0):
        if not shutil.which("g++"):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs g++")
        self._seeds = itertools.count(1 + 100_000 * seed)
        self._log, self._logs = [], {}

    def kernel(self, source, name):
        def launch(blocks, threads, *arguments):
            function = getattr(_library(source), f"launch_{name}")
            function.restype = ctypes.c_bool
            table = packed(arguments, self.torch_device)
            self._log.append((source, name, blocks, threads, table[len(arguments) :]))
            address = ctypes.c_void_p(table.buffer_info()[0])
            finished = function(blocks, threads, address, next(self._seeds))
            assert finished, f"{name} deadlocked"

        return launch

    def recorded(self, launches):
        return launches

    def repeat(self, launches, key):
        """Holds the key to its promise: the same key, the same launches."""
        self._log = []
        launches()
        assert self._logs.setdefault(key, self._log) == self._log
        self._log = []

    def wait(self):
        pass

    @contextmanager
    def beside(self, launches):
        early = next(self._seeds) % 2
        if early:
            launches()
        yield
        if not early:
            launches()
