"""Stands in for a checkout's src/main.py: real Hydra, and a reader of chunks that needs no torch.

It renders a target as the first context photo, with its red set from the target's position.
"""

import json
import os
import pickle
import zipfile
from io import BytesIO
from pathlib import Path

import hydra
import numpy as np
from omegaconf import OmegaConf
from PIL import Image

CONFIG = """
defaults: [{dataset/view_sampler: bounded}, _self_]
mode: train
output_dir: null
skip: 0
checkpointing: {load: null, pretrained_model: null}
test: {output_path: outputs/test, compute_scores: true, save_image: false}
dataset: {roots: [], max_fov: 100.0, test_chunk_interval: 10}
model:
  encoder: {num_scales: 1, upsample_factor: 4, lowest_feature_resolution: 8, monodepth_vit_type: s}
"""


def write_checkout(folder, weights):
    files = {
        "src/main.py": Path(__file__).read_text(),
        "config/main.yaml": CONFIG,
        "config/experiment/re10k.yaml": "# @package _global_\nwandb: {name: re10k}",
        "config/dataset/view_sampler/bounded.yaml": "name: bounded",
        "config/dataset/view_sampler/evaluation.yaml": "index_path: assets/index.json",
        weights: "weights",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def read_chunk(path):
    types = {"FloatStorage": "<f4", "ByteStorage": "u1", "LongStorage": "<i8"}

    def tensor(values, offset, shape, strides, *_):
        steps = [stride * values.itemsize for stride in strides]
        return np.lib.stride_tricks.as_strided(values[offset:], shape, steps)

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            return {**types, "_rebuild_tensor_v2": tensor, "OrderedDict": dict}[name]

        def persistent_load(self, saved):
            return np.frombuffer(archive.read(f"{top}/data/{saved[2]}"), saved[1])

    with zipfile.ZipFile(path) as archive:
        top = archive.namelist()[0].partition("/")[0]
        return Reader(BytesIO(archive.read(f"{top}/data.pkl"))).load()


def decoded(image):
    return np.array(Image.open(BytesIO(image.tobytes())))


def centre(row):
    return np.linalg.inv(np.vstack([row[6:].reshape(3, 4), [0, 0, 0, 1]]))[:3, 3]


def render(photo, position):
    return np.dstack([np.full(photo.shape[:2], round(100 + 20 * position[0])), photo[..., 1:]])


@hydra.main(version_base=None, config_path="../config", config_name="main")
def main(config):
    seen = OmegaConf.to_container(config, resolve=True)
    print(json.dumps(seen | {"cwd": str(Path.cwd()), "gpus": os.environ["CUDA_VISIBLE_DEVICES"]}))
    index = json.loads(Path(config.dataset.view_sampler.index_path).read_text())
    output = Path(config.test.output_path) / config.wandb.name
    if config.output_dir:
        output = Path(config.output_dir) / "images"
    for chunk in (Path(config.dataset.roots[0]) / "test").glob("*.torch"):
        for clip in read_chunk(chunk):
            entry, folder = index[clip["key"]], output / clip["key"] / "color"
            folder.mkdir(parents=True)
            photo = decoded(clip["images"][entry["context"][0]])
            for frame in entry["target"][config.skip :]:
                image = render(photo, centre(clip["cameras"][frame])).astype(np.uint8)
                Image.fromarray(image).save(folder / f"{frame:0>6}.png", compress_level=1)


if __name__ == "__main__":
    main()
