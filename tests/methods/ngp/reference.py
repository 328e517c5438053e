"""Instant-NGP in dense float64 torch, on the host, and random cases to compare it on."""

from itertools import product

import torch

from viewgap.methods.ngp.field import Parameters
from viewgap.methods.ngp.launcher import layers_of
from viewgap.methods.ngp.rays import Rays, harmonics
from viewgap.methods.ngp.recipe import Recipe
from viewgap.methods.ngp.volume import Volume

RECIPE = Recipe(
    samples=1024, table_bits=9, coarsest=2, finest=64, grid_size=4, min_stride=0.02, cone_angle=0.03
)


def exact(tensor):
    """On the host in float64. Sums in fixed point become the numbers that they stand for."""
    return tensor.cpu().double() / (2**52 if tensor.dtype == torch.int64 else 1)


def random_volume(launch, recipe=RECIPE):
    torch.manual_seed(0)
    volume = Volume(recipe, launch)
    table, weights = volume.field.parameters
    table.copy_(torch.randn(table.shape))
    weights.copy_(0.25 * torch.randn(weights.shape))
    volume.occupancy.occupied.copy_(torch.rand(volume.occupancy.occupied.shape) < 0.5)
    return volume


def random_rays(count, device):
    directions = torch.nn.functional.normalize(torch.randn(count, 3))
    parts = (torch.randn(count, 3), directions, torch.rand(count), harmonics(directions))
    return Rays(*(part.to(device) for part in parts))


def features(recipe, table, positions):
    entries, weights, first = [], [], 0
    for level in range(16):
        cells = round(recipe.coarsest * (recipe.finest / recipe.coarsest) ** (level / 15))
        side, size = cells + 1, min((cells + 1) ** 3, 2**recipe.table_bits)
        low = (positions * cells).floor().clamp(0, cells - 1)
        for corner in product((0, 1), repeat=3):
            vertex = low + torch.tensor(corner)
            x, y, z = vertex.long().unbind(-1)
            hashed = (x ^ y * 2654435761 ^ z * 805459861) % size
            entries.append(first + (hashed if side**3 > size else x + side * y + side**2 * z))
            weights.append((1 - (positions * cells - vertex).abs()).prod(-1))
        first += size
    terms = table[torch.stack(entries, -1)] * torch.stack(weights, -1)[..., None]
    return terms.unflatten(-2, (16, 8)).sum(-2).flatten(-2)


def logits(weights, encoded, terms):
    (a, b), (c, d, e) = layers_of(weights)
    geometry = (encoded @ a.T).relu() @ b.T
    inputs = torch.cat([terms, torch.ones_like(geometry[..., :1]), geometry[..., 1:]], -1)
    return torch.cat([((inputs @ c.T).relu() @ d.T).relu() @ e[:3].T, geometry[..., :1]], -1)


def radiance(recipe, parameters, positions, terms):
    """Density and colour."""
    found = logits(parameters.weights, features(recipe, parameters.table, positions), terms)
    return (found[..., 3] - 1).exp(), found[..., :3].sigmoid()


def parameters_of(volume):
    return Parameters(*(exact(tensor).requires_grad_() for tensor in volume.field.parameters))


def strides(volume, rays):
    """Every ray's point in every stride, (R, K, 3), and the strides' lengths."""
    origins, directions, phases, _ = map(exact, rays)
    edges = exact(volume.edges)
    distances = edges[:-1] + phases[:, None] * edges.diff()
    return origins[:, None] + distances[..., None] * directions[:, None], edges.diff()


def is_occupied(volume, points):
    size, found = volume.recipe.grid_size, torch.zeros(points.shape[:-1], dtype=torch.bool)
    for grid, cells in reversed(list(enumerate(volume.occupancy.occupied.cpu()))):
        x, y, z = ((points / 2**grid + 1) / 2 * size).long().clamp(0, size - 1).unbind(-1)
        found = torch.where(
            points.abs().amax(-1) < 2**grid, cells.view(size, size, size)[z, y, x], found
        )
    return found


def transmittances(depths):
    return (depths - depths.cumsum(1)).exp()


def trace(volume, parameters, rays, backgrounds):
    """The rays' colours, and which strides they keep."""
    weights, colours, kept = blend(volume, parameters, rays)
    return (weights[..., None] * colours).sum(1) + (1 - weights.sum(1, True)) * backgrounds, kept


def blend(volume, parameters, rays):
    """Each stride's blend weight and colour, and whether it is kept."""
    points, lengths = strides(volume, rays)
    terms = exact(rays.harmonics)[:, None].expand(-1, len(lengths), -1)
    positions = (points / volume.recipe.reach / 2 + 0.5).clamp(0, 1)
    densities, colours = radiance(volume.recipe, parameters, positions, terms)
    occupied = is_occupied(volume, points)
    depths = densities * lengths * occupied
    strong = 1 - (-depths).exp() >= volume.occupancy.min_alpha
    kept = occupied & strong & (transmittances(depths) >= 1e-4)
    return transmittances(depths * kept) * (1 - (-depths * kept).exp()), colours, kept
