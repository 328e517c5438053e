import pytest
import torch

from viewgap.methods.ngp.model import launcher_for

ON_CARD = pytest.param("cuda", marks=pytest.mark.gpu)


def start(name, seed=0):
    """A launcher by name.

    "emulated" runs the CUDA kernels on the CPU, shuffled by the seed. "cuda-float32" runs them on
    a card as they are for one without tensor cores.
    """
    if name in ("cpu", "cuda"):
        return launcher_for(torch.zeros(1, device=name).device)
    pytest.importorskip("cuda.bindings")
    from tests.emulator.device import EmulatedDevice
    from viewgap.kernels.device import Device
    from viewgap.methods.ngp.cuda.launcher import CudaLauncher

    return CudaLauncher(EmulatedDevice(seed) if name == "emulated" else Device(), False)


@pytest.fixture(params=["cpu", "emulated", pytest.param("cuda-float32", marks=pytest.mark.gpu)])
def launch(request):
    return start(request.param)
