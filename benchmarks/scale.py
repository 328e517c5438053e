"""Time a `cuda` step as a trained scene is given more Gaussians and more pixels.

python benchmarks/scale.py SCENE MODEL.ply [--lens ignore]

Each size is made from the model: Gaussians are drawn from it, moved within their own extent and
shrunk so that together they cover what they did. Photos are stretched to the image size.
"""

import argparse
from math import log
from pathlib import Path

import torch
from backends import print_table, step_profile
from torch.nn.functional import interpolate

import viewgap
from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.scene.photos import Photos
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backend import Step, TrainingState
from viewgap.splats.backends import choose_backend
from viewgap.splats.morton import morton_order
from viewgap.splats.ply import read_ply
from viewgap.splats.rotations import rotation_matrices

SIZES = [(1_500_000, 800, 533), (3_000_000, 1131, 754), (6_000_000, 1600, 1066)]
VIEWS = 50


def resampled(model, count):
    rows = torch.randint(len(model), (count,), device="cuda")
    drawn = model.map(lambda values: values[rows])
    offsets = drawn.log_scales.exp() * torch.randn_like(drawn.means) / 2
    drawn.means += (rotation_matrices(drawn.quats) * offsets[:, None]).sum(2)
    drawn.log_scales -= log(count / len(model)) / 2
    order = morton_order(drawn.means)
    return drawn.map(lambda values: values[order])


def stretched(pixels, width, height):
    image = torch.tensor(pixels, device="cuda").permute(2, 0, 1)[None].float()
    image = interpolate(image, (height, width), mode="bilinear")
    return image[0].permute(1, 2, 0).byte().contiguous()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene")
    parser.add_argument("model", type=Path)
    parser.add_argument("--lens", default="undistort")
    options = parser.parse_args()

    torch.manual_seed(0)
    scene = viewgap.load_scene(options.scene)
    photos = Photos(scene, PhotoSettings(lens=options.lens))
    model, conventions = read_ply(options.model)
    backend, rates = choose_backend("cuda"), Recipe().rates(Recipe().steps, extent=1)
    columns = []
    for count, width, height in SIZES:
        state = TrainingState.start(resampled(model.to("cuda"), count))
        steps = [
            Step(
                photos.camera(name).resized(width, height),
                stretched(photos.load(name), width, height),
                *(conventions, model.sh_degree, rates),
            )
            for name in scene.names[:: max(1, len(scene.names) // VIEWS)]
        ]
        torch.cuda.reset_peak_memory_stats()
        figures = step_profile(backend, state, steps)
        figures["peak allocation, GiB"] = torch.cuda.max_memory_allocated() / 2**30
        columns.append((f"{count / 1e6:g}M at {width}x{height}", figures))
    print(torch.cuda.get_device_name())
    print_table(columns)


if __name__ == "__main__":
    main()
