"""Each kernel, in Numba and in CUDA, against float64 torch or a closed form."""

import math
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.methods.gaussian.stage import ring
from tests.methods.ngp import reference
from tests.methods.ngp.reference import RECIPE, exact, random_rays, random_volume
from viewgap.methods.ngp.frame import Frame
from viewgap.methods.ngp.launcher import SIZES
from viewgap.methods.ngp.model import NgpModel, launcher_for
from viewgap.methods.ngp.rays import Rig
from viewgap.methods.ngp.recipe import GROUP, Recipe
from viewgap.methods.ngp.state import TrainingState
from viewgap.methods.ngp.volume import Samples


def distance(found, wanted):
    return float((exact(found) - wanted.detach()).norm() / wanted.detach().norm())


@pytest.mark.parametrize("recipe", [RECIPE, Recipe(grid_size=2)], ids=["tiny", "full"])
def test_the_hash_grid_and_its_gradient_match_torch(launch, recipe):
    field = random_volume(launch, recipe).field
    # Runs of near points share cells, as along a ray; the last two are the cube's corners.
    runs = 0.8 * torch.rand(5, 1, 4) + 0.2 * torch.rand(5, 15, 4).cumsum(1) / 15
    points = torch.cat([runs.flatten(0, 1), torch.zeros(1, 4), torch.ones(1, 4)])
    by_features, table = torch.randn(len(points), 32), exact(field.parameters.table)
    wanted = reference.features(recipe, table.requires_grad_(), exact(points[:, :3]))
    wanted.backward(exact(by_features))

    points, by_features = points.to(launch.device), by_features.to(launch.device)
    features, sums = torch.empty_like(by_features), field.zero_gradients().table
    launch("encode", len(points), points, field.levels, field.parameters.table, features)
    launch("scatter", 16 * len(points), points, field.levels, by_features, sums)
    assert distance(features, wanted) < 1e-7 * recipe.finest
    assert distance(sums, table.grad) < 1e-7 * recipe.finest


def test_density_matches_torch(launch):
    volume, points = random_volume(launch), torch.rand(150, 4)
    parameters = reference.parameters_of(volume)
    wanted, _ = reference.radiance(RECIPE, parameters, exact(points[:, :3]), torch.zeros(150, 16))
    found = volume.field.densities(points.to(launch.device))
    assert_close(exact(found), wanted, rtol=1e-4, atol=0)


def test_marching_skips_exactly_the_empty_cells(launch):
    volume, rays = random_volume(launch), random_rays(21, launch.device)
    volume.field.parameters.weights.zero_()
    samples = volume.sample(rays)
    points, lengths = reference.strides(volume, rays)
    wanted = reference.is_occupied(volume, points)
    assert 0.2 < wanted.double().mean() < 0.5
    assert samples.ends.tolist() == wanted.sum(1).cumsum(0).tolist()
    assert samples.owners.tolist() == wanted.nonzero()[:, 0].tolist()
    assert_close(exact(samples.points[:, :3]), points[wanted] / 16 + 0.5, rtol=0, atol=1e-6)
    assert_close(exact(samples.points[:, 3]), lengths.expand_as(wanted)[wanted])


def test_marching_leaves_out_what_is_faint_or_hidden(launch):
    volume, rays = random_volume(launch), random_rays(21, launch.device)
    volume.field.parameters.weights.mul_(1.5)
    parameters, (points, _) = reference.parameters_of(volume), reference.strides(volume, rays)
    _, shown = reference.trace(volume, parameters, rays, 0)
    volume.occupancy.min_alpha = 0.01
    _, kept = reference.trace(volume, parameters, rays, 0)
    assert 0 < kept.sum() < shown.sum() < reference.is_occupied(volume, points).sum()
    samples = volume.sample(rays)
    assert samples.ends.tolist() == kept.sum(1).cumsum(0).tolist()
    assert_close(exact(samples.points[:, :3]), points[kept] / 16 + 0.5, rtol=0, atol=1e-6)


def test_an_even_fog_follows_the_beer_lambert_law(launch):
    density, colour, lengths = 1.5, torch.tensor([0.2, 0.5, 0.9]), 0.03 * torch.rand(100)
    logits = torch.cat([colour.logit(), torch.tensor([1 + math.log(density)])]).repeat(100, 1)
    points, ends = lengths[:, None].repeat(1, 4), torch.tensor([0, 1, 30, 30, 100])
    samples = Samples(points.to(launch.device), None, ends.to(launch.device))
    blend = random_volume(launch).blend(samples, logits.to(launch.device))
    paths = torch.stack([part.sum() for part in lengths.tensor_split(ends[:-1])])
    clear = (-density * paths[:, None]).exp()
    assert_close(blend.transmittance.cpu(), clear, rtol=0, atol=2e-5)
    assert_close(blend.colours.cpu(), (1 - clear) * colour, rtol=0, atol=2e-5)


def test_a_wall_of_any_density_hides_the_rest_and_has_no_false_gradient(launch):
    volume, ones = random_volume(launch), torch.ones(2, 4, device=launch.device)
    logits = ones.new_tensor([[0, 0, 0, 500], [3, 3, 3, 500]])
    samples = Samples(0.03 * ones, None, torch.tensor([2], device=launch.device))
    blend, white = volume.blend(samples, logits), ones.new_ones(1, 3)
    assert_close(blend.colours, white / 2)
    by_logits = volume.blend_backward(samples, logits, blend, white, white)
    assert_close(by_logits, ones.new_tensor([[0.25, 0.25, 0.25, 0], [0, 0, 0, 0]]))


def check_mlps(launch, count, tolerances):
    torch.manual_seed(0)
    weights, features = 0.25 * torch.randn(sum(SIZES)), torch.randn(count, 32)
    terms, owners, by_logits = torch.randn(7, 16), torch.randint(7, [count]), torch.randn(count, 4)
    inputs = [exact(tensor).requires_grad_() for tensor in (weights, features)]
    wanted = reference.logits(*inputs, exact(terms)[owners])
    wanted.backward(exact(by_logits))

    seen = launch.mlps(*(each.to(launch.device) for each in (weights, features, terms, owners)))
    assert distance(seen.logits, wanted) < tolerances[0]
    if count % GROUP == 0:
        by_weights = torch.empty_like(weights, device=launch.device)
        by_features = seen.backward(by_logits.to(launch.device), by_weights)
        assert distance(by_features, inputs[1].grad) < tolerances[1]
        layers = zip(by_weights.split(SIZES), inputs[0].grad.split(SIZES), strict=True)
        assert max(distance(*pair) for pair in layers) < tolerances[1]


@pytest.mark.parametrize("count", [1, 75, 2 * GROUP])
def test_the_mlps_and_their_gradients_match_torch(launch, count):
    check_mlps(launch, count, (1e-5, 1e-5))


@pytest.mark.gpu
@pytest.mark.parametrize("count", [1, 75, 2 * GROUP])
def test_tensor_cores_lose_no_more_than_their_ten_bits(count):
    # Rounding switches a few ReLUs, which moves the gradients more than the values.
    check_mlps(launcher_for(torch.zeros(1, device="cuda").device), count, (3e-3, 0.05))


@pytest.mark.parametrize("count", [9, 90], ids=["padded", "overflowing"])
def test_a_step_has_the_gradient_of_smooth_l1_over_the_rays_that_fit(launch, count):
    volume = random_volume(launch, RECIPE.model_copy(update={"samples": 2048}))
    rays, (colours, backgrounds) = random_rays(count, launch.device), torch.rand(2, count, 3)
    volume.occupancy.min_alpha = 0.002
    parameters = reference.parameters_of(volume)
    pixels, kept = reference.trace(volume, parameters, rays, backgrounds)
    fits = kept.sum(1).cumsum(0) <= 2048
    assert fits.all() == (count == 9)
    torch.nn.functional.smooth_l1_loss(pixels[fits], exact(colours)[fits]).backward()

    batch = (rays, colours.to(launch.device), backgrounds.to(launch.device))
    state = TrainingState(volume)
    outcome = state.find_gradients(*batch)
    assert (outcome.fitted, outcome.samples) == (fits.sum().item(), kept.sum().item())
    assert distance(outcome.errors, (pixels - colours) * fits[:, None]) < 1e-4
    for found, parameter in zip(state.gradients, parameters, strict=True):
        assert distance(found, parameter.grad) < 1e-2

    if launch.device.type == "cuda":
        with_tensor_cores = random_volume(launcher_for(launch.device), volume.recipe)
        with_tensor_cores.occupancy.min_alpha = volume.occupancy.min_alpha
        state = TrainingState(with_tensor_cores)
        state.find_gradients(*batch)
        assert distance(state.gradients.weights, parameters.weights.grad) < 0.1


def test_adam_matches_torch(launch):
    volume = random_volume(launch, RECIPE.model_copy(update={"rate_warmup": 2}))
    state, parameters = TrainingState(volume), reference.parameters_of(volume)
    adam = torch.optim.Adam(parameters, eps=1e-15)
    for rate in (1e-4, 0.00505, 0.01):
        for parameter, sums in zip(parameters, state.gradients, strict=True):
            gradient = 1e-7 * torch.randn_like(parameter) * (torch.rand_like(parameter) < 0.5)
            sums.copy_(gradient * (2**52 if sums.dtype == torch.int64 else 1))
            parameter.grad = exact(sums)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        state.apply_gradients()
        assert not any(sums.any() for sums in state.gradients)
    for found, wanted in zip(volume.field.parameters, parameters, strict=True):
        assert_close(exact(found), wanted, rtol=0, atol=2e-6)


def test_a_refresh_finds_the_dense_cells_and_then_lets_them_fade(launch):
    recipe = RECIPE.model_copy(update={"coarsest": 16, "table_bits": 13, "grid_size": 8})
    volume, random = random_volume(launch, recipe), torch.Generator(launch.device).manual_seed(0)
    (table, weights), occupancy = volume.field.parameters, volume.occupancy
    # One vertex of the coarsest level is dense. It is at (3, 1, -5), inside one outer cell.
    table.zero_()[11 + 17 * 9 + 17**2 * 3, 0] = 1e6
    weights.zero_()[0] = weights[64 * 32] = 1
    occupancy.refresh(volume.field, True, random)
    assert occupancy.occupied[3].view(8, 8, 8).nonzero().tolist() == [[1, 4, 5]]
    assert occupancy.occupied.sum() == 1
    before = occupancy.peaks.max().item()
    table.zero_()
    occupancy.refresh(volume.field, False, random)
    assert occupancy.peaks.max().item() == pytest.approx(0.95 * before)


@pytest.mark.skipif(sys.platform != "linux", reason="only torch for Linux always brings NVRTC")
@pytest.mark.parametrize("architecture", [75, 86, 90])
def test_every_kernel_compiles(architecture):
    from viewgap.kernels.compiler import compile_source
    from viewgap.methods.ngp.cuda.launcher import STAGES, source_of

    for stage, kernels in STAGES.items():
        image = compile_source(source_of(stage), architecture)
        assert all(f".text.{kernel}\0".encode() in image for kernel in kernels)


def test_both_kinds_of_depth_match_a_dense_blend(launch):
    volume, camera = random_volume(launch), ring(1, 9)[0]
    frame = Frame(rotation=np.eye(3).tolist(), centre=(0, 0, 0), radius=2)
    model = NgpModel(volume, frame, (0, 0, 0), None)
    rays = Rig([frame.place(camera)], torch.device("cpu")).rays(
        torch.arange(81), torch.ones(81) / 2
    )
    points, _ = reference.strides(volume, rays)
    z = 2 * points[..., 2] * camera.forward[2] + camera.translation[2]
    weights = reference.blend(volume, reference.parameters_of(volume), rays)[0].detach()
    is_past = weights.cumsum(1) >= 0.5
    median = z.gather(1, is_past.int().argmax(1, keepdim=True))[:, 0] * is_past.any(1)
    assert is_past.any()

    found = model.render(camera)
    assert distance(found.depth.flatten(), (weights * z).sum(1) / weights.sum(1)) < 1e-3
    assert distance(found.median_depth.flatten(), median) < 1e-3
