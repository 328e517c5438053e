"""A second ray-traced capture: part of a walk round the desk in a furnished room."""

import numpy as np
from PIL import Image

from viewgap.datasets.demo.capture import _looking_at, sparse_points
from viewgap.datasets.demo.paints import mottled, segmented, striped
from viewgap.datasets.demo.solids import Shape
from viewgap.datasets.demo.tracer import Solid, World
from viewgap.scene.colmap import write_model
from viewgap.scene.model import View


def room():
    wall, wood = mottled("#b9a98c", "#efe6d2", 5), mottled("#6b4326", "#b98552", 11)
    solids = [Solid(Shape.BOX, (0, -0.1, 0), (5, 0.1, 5), mottled("#56606e", "#aab4c2", 7))]
    for turn in np.arange(4) * np.pi / 2:
        out = np.array([np.sin(turn), 0, np.cos(turn)])
        solids.append(Solid(Shape.BOX, tuple(5 * out + (0, 2, 0)), (5, 2, 0.1), wall, turn))
        shelf = mottled("#7d2c2c", "#e0b45a", 8)
        solids.append(Solid(Shape.BOX, tuple(4.6 * out + (0, 0.9, 0)), (1, 0.9, 0.3), shelf, turn))
    solids += [
        Solid(Shape.BOX, (0, 0.75, 0), (1.0, 0.04, 0.6), wood, gloss=0.1),
        Solid(Shape.BOX, (-0.7, 0.36, 0), (0.25, 0.36, 0.55), wood),
        Solid(Shape.BOX, (0.95, 0.36, 0), (0.04, 0.36, 0.55), wood),
        Solid(Shape.BOX, (0.1, 1.1, -0.2), (0.45, 0.3, 0.04), mottled("#16305c", "#7fc0f0", 12)),
        Solid(Shape.ELLIPSOID, (-0.7, 1.0, 0.2), (0.2,) * 3, segmented("#2a7a4a", "#f0e8c8", 4)),
        Solid(
            Shape.CYLINDER,
            (0.5, 0.25, 1.1),
            (0.28, 0.25, 0.28),
            striped("#aa3333", "#eeeeee", (0, 25, 0)),
        ),
        Solid(Shape.CYLINDER, (-1.6, 2, -1.4), (0.2, 2, 0.2), mottled("#777066", "#d8d2c4", 9)),
    ]
    return World(solids, mottled("#dddddd", "#ffffff", 1), 20)


def walk():
    """Two thirds of a lap, which bobs up and down."""
    cameras = []
    for azimuth in np.radians(np.linspace(-120, 120, 40)):
        centre = (3.4 * np.sin(azimuth), 1.7 + 0.25 * np.sin(7 * azimuth), 3.4 * np.cos(azimuth))
        cameras.append(_looking_at(np.array([0, 0.7, 0]), np.array(centre)))
    return cameras


def write_room(folder):
    world, cameras = room(), walk()
    photos = [world.photograph(camera) for camera in cameras]
    views = [View(f"{index:03}.png", camera) for index, camera in enumerate(cameras)]
    write_model(folder / "sparse" / "0", views, sparse_points(world, cameras, photos))
    (folder / "images").mkdir()
    for view, photo in zip(views, photos, strict=True):
        Image.fromarray(photo).save(folder / "images" / view.name)
    return folder
