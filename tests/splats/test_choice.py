"""Choosing a back end, and what is said when one cannot be had."""

import logging

import pytest
import torch

from viewgap.spec.errors import ViewgapError
from viewgap.splats import backends
from viewgap.splats.memory import explain_memory_errors
from viewgap.splats.morton import morton_order

without_card = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no card")


@pytest.mark.gpu
def test_a_card_gets_our_own_kernels():
    assert backends.choose_backend().name == "cuda"


@without_card
@pytest.mark.parametrize("has_driver", [False, True])
def test_the_cpu_steps_in_and_warns_only_of_a_card_gone_unused(monkeypatch, caplog, has_driver):
    monkeypatch.setattr(backends, "_has_nvidia_driver", lambda: has_driver)
    with caplog.at_level(logging.INFO):
        assert backends.choose_backend().name == "cpu"
    assert "Back end: cpu" in caplog.text
    assert ("The cuda back end cannot be used: " in caplog.text) == has_driver


@without_card
@pytest.mark.parametrize("name", ["cuda", "gsplat", "metal"])
def test_a_named_back_end_is_never_swapped_for_another(name):
    with pytest.raises(ViewgapError, match=name):
        backends.choose_backend(name)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_running_out_of_memory_names_the_setting_that_helps(where):
    with pytest.raises(ViewgapError, match="--max-size"), explain_memory_errors():
        torch.empty(2**50, device=where)


def test_morton_order_visits_a_grid_cube_by_cube():
    grid = torch.cartesian_prod(*[torch.arange(4.0)] * 3)
    cubes = grid[morton_order(grid)].view(8, 8, 3)
    assert (cubes.amax(1) - cubes.amin(1) == 1).all()
