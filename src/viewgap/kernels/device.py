"""An NVIDIA card: loading kernels, launching them on torch's stream, and replaying them."""

from array import array
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, Protocol

import torch
from cuda.bindings import driver
from torch import Tensor

from viewgap.kernels.compiler import compiled
from viewgap.kernels.source import CudaSource
from viewgap.spec.errors import ViewgapError

OLDEST_ARCHITECTURE = 75
MOST_REPLAYS = 64
_ONE_RECORDING = Lock()
"""Torch cannot record in two threads at once."""
_CARVEOUT = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT

Pointers = tuple[Tensor | None, ...]
"""A struct of pointers."""
Argument = Tensor | int | float | Pointers | None
"""A pointer, a 32-bit int or float, a struct or a null pointer."""


class Kernel(Protocol):
    def __call__(self, blocks: int, threads: int, *arguments: Argument) -> None: ...


class Device:
    """The card that torch is using."""

    def __init__(self) -> None:
        if torch.version.cuda is None:
            raise ViewgapError("this build of torch has no CUDA")
        try:
            self.torch_device = torch.zeros(1, device="cuda").device
        except RuntimeError as error:
            raise ViewgapError(f"torch cannot use a GPU ({str(error).splitlines()[0]})") from error
        card = torch.cuda.get_device_properties(self.torch_device)
        self.name: str = card.name
        self.processors: int = card.multi_processor_count
        self._architecture = 10 * card.major + card.minor
        if self._architecture < OLDEST_ARCHITECTURE:
            raise ViewgapError(
                f"the {self.name} is sm_{self._architecture}, and the kernels need "
                f"sm_{OLDEST_ARCHITECTURE} or newer"
            )
        self._modules: dict[CudaSource, Any] = {}
        self._kernels: dict[tuple[CudaSource, str], Kernel] = {}
        self._replays: dict[Hashable, Callable[[], None] | None] = {}
        # What runs beside the main launches takes only the room that they leave.
        self._recording, self._side = torch.cuda.Stream(priority=-1), torch.cuda.Stream()

    def kernel(self, source: CudaSource, name: str) -> Kernel:
        if (source, name) not in self._kernels:
            self._kernels[source, name] = self._load(source, name)
        return self._kernels[source, name]

    def _load(self, source: CudaSource, name: str) -> Kernel:
        if source not in self._modules:
            image = compiled(source, self._architecture)
            (self._modules[source],) = _call(driver.cuModuleLoadData, image)
        (function,) = _call(driver.cuModuleGetFunction, self._modules[source], name.encode())
        _call(driver.cuFuncSetAttribute, function, _CARVEOUT, source.shared_memory_percent)
        index = self.torch_device.index

        def launch(blocks: int, threads: int, *arguments: Argument) -> None:
            if not blocks:
                return
            stream = torch.cuda.current_stream(index).cuda_stream
            table = packed(arguments, self.torch_device)
            shape = (blocks, 1, 1, threads, 1, 1)
            _call(driver.cuLaunchKernel, function, *shape, 0, stream, table.buffer_info()[0], 0)

        return launch

    def recorded(self, launches: Callable[[], None]) -> Callable[[], None]:
        """Record the launches as a graph, and return what replays it."""
        graph = torch.cuda.CUDAGraph()
        with _ONE_RECORDING, torch.cuda.stream(self._recording):
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                launches()
            finally:
                graph.capture_end()
        return graph.replay

    def repeat(self, launches: Callable[[], None], key: Hashable) -> None:
        """Make the launches, by a graph if they come again. `key` must fix all their arguments.

        In a loop, torch hands out the same addresses time after time.
        """
        is_known, replay = key in self._replays, self._replays.pop(key, None)
        self._replays[key] = replay = replay or (self.recorded(launches) if is_known else None)
        if len(self._replays) > MOST_REPLAYS:
            del self._replays[next(iter(self._replays))]
        (replay or launches)()

    def wait(self) -> None:
        """A copy to the host waits too, but holds up the copies of every other thread meanwhile."""
        torch.cuda.current_stream(self.torch_device).synchronize()

    @contextmanager
    def beside(self, launches: Callable[[], None]) -> Iterator[None]:
        """Let `launches` run at the same time as those in the `with` block."""
        main = torch.cuda.current_stream()
        self._side.wait_stream(main)
        with torch.cuda.stream(self._side):
            launches()
        try:
            yield
        finally:
            main.wait_stream(self._side)


def packed(arguments: tuple[Argument, ...], device: torch.device) -> "array[int]":
    """The arguments' addresses, which is how a launch takes them, followed by their values.

    A render is a dozen launches of microseconds each, so this has to be as quick.
    """
    index = -1 if device.index is None else device.index
    words: list[int] = []
    starts = []
    for argument in arguments:
        starts.append(len(words))
        if isinstance(argument, int):
            words.append(argument & 0xFFFFFFFF)
        elif isinstance(argument, float):
            words.append(array("I", array("f", [argument]).tobytes())[0])
        else:
            for tensor in argument if isinstance(argument, tuple) else (argument,):
                if not (
                    tensor is None or (tensor.is_contiguous() and tensor.get_device() == index)
                ):
                    raise ValueError(f"a kernel's tensors must be contiguous and on {device}")
                words.append(0 if tensor is None else tensor.data_ptr())
    table = array("Q", starts + words)
    first = table.buffer_info()[0] + 8 * len(starts)
    for place, start in enumerate(starts):
        table[place] = first + 8 * start
    return table


def _call(function: Any, *arguments: Any) -> list[Any]:
    status, *results = function(*arguments)
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise torch.OutOfMemoryError(status.name)
    if status:
        raise ViewgapError(f"the NVIDIA driver answered {status.name} to {function.__name__}")
    return list(results)
