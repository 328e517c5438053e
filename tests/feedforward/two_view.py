"""Small inputs for the feed-forward tests, written and prepared without viewgap's help."""

import json
from io import BytesIO

import numpy as np
import torch
from PIL import Image

FOCAL = (0.5, 0.9)
INDEX = {
    "walk": {"context": [2, 6], "target": [3, 5, 6]},
    "../back": {"context": [9, 7], "target": [8], "overlap": 0.5},
    "still": {"context": [0, 1], "target": [1]},
    "unlisted": None,
    "elsewhere": {"context": [0, 2], "target": [1]},
}


def picture(seed, size):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR)


def photo(name):
    return np.array(picture(int(name[:3]), (320, 256)))[:, 32:288]


def write_clips(folder):
    """Clips of ten 640x360 frames. Frame i is at x = i / 2, turned a little more each time."""
    rows, images = [], []
    for i in range(10):
        c, s = np.cos(i / 10), np.sin(i / 10)
        to_world = np.array([[c, 0, s, i / 2], [0, 1, 0, 0], [-s, 0, c, 0], [0, 0, 0, 1]])
        rows.append([*FOCAL, 0.5, 0.5, 0, 0, *np.linalg.inv(to_world)[:3].ravel()])
        picture(i, (640, 360)).save(file := BytesIO(), "JPEG")
        images.append(torch.tensor(np.frombuffer(file.getvalue(), np.uint8)))
    cameras = torch.tensor(rows, dtype=torch.float32)
    (folder / "test").mkdir(parents=True)
    for number, keys in enumerate((["walk", "unlisted"], ["../back", "still"])):
        chunk = [{"key": key, "cameras": cameras, "images": images} for key in keys]
        torch.save(chunk, folder / "test" / f"{number:06}.torch")
    (folder / "evaluation.json").write_text(json.dumps(INDEX))
    return folder


def clip_frame(i):
    """As the models' own loader prepares it: Lanczos to 455x256, then columns 99 to 355."""
    picture(i, (640, 360)).save(file := BytesIO(), "JPEG")
    return np.array(Image.open(file).resize((455, 256), Image.Resampling.LANCZOS))[:, 99:355]


def psnr(a, b):
    return -10 * np.log10(np.mean((a / 255 - b / 255) ** 2))
