"""The demo's subject: a domed pavilion in an arcaded garden.

Each of its four deep porches can be seen into only from a narrow arc of an orbit. Holding out
every eighth photo leaves other photos of each porch; holding out a sector may leave none.
"""

import math
from collections.abc import Iterator

from viewgap.datasets.demo import paints
from viewgap.datasets.demo.paints import mottled, segmented, striped, sunburst
from viewgap.datasets.demo.solids import Shape, Vector
from viewgap.datasets.demo.tracer import Solid, World

SKY_RADIUS = 11.0
BAYS = 20

STONE = mottled("#e9d9bc", "#f7edd9", 4)
MASONRY = striped("#f6ecd8", "#e3b48c", (0, 17, 0))
PLASTER = mottled("#dd8f62", "#ecaf7e", 1.6)
LEAVES = mottled("#2f6538", "#5b9446", 9)
GOLD = mottled("#e8a820", "#f6c744", 6)
MURALS = (
    sunburst("#d8352a", "#ffd24a", 9),
    striped("#1c57b5", "#e8f3ff", (18, 18, 0)),
    sunburst("#7a3fb0", "#ffc9e3", 7),
    striped("#0e8a6a", "#f4f0c0", (24, 0, 0)),
)
BALLS = (
    segmented("#1c62c9", "#ffffff", 4),
    segmented("#e5482f", "#ffe9b0", 4),
    striped("#ffc629", "#20304f", (0, 28, 0)),
    segmented("#e0508f", "#ffffff", 5),
)


def courtyard(facing: float) -> World:
    """The whole scene, with one porch at the azimuth `facing`."""
    ground = Solid(Shape.CYLINDER, (0, -1, 0), (SKY_RADIUS, 1, SKY_RADIUS), paints.paving)
    solids = [ground, *_dome(facing), *_arcade()]
    for side in range(4):
        azimuth = facing + side * math.pi / 2
        solids += [*_porch(azimuth, side), *_ornaments(azimuth, side)]
    return World(solids, paints.landscape, SKY_RADIUS)


def _dome(facing: float) -> Iterator[Solid]:
    tiles = segmented("#1596a8", "#5cc9c9", 10)
    yield Solid(Shape.CYLINDER, (0, 0.04, 0), (1.85, 0.04, 1.85), STONE)
    yield Solid(Shape.BOX, (0, 0.75, 0), (0.6, 0.75, 0.6), STONE, facing)
    yield Solid(Shape.ELLIPSOID, (0, 1.62, 0), (0.6, 0.55, 0.6), tiles, gloss=0.2)
    yield Solid(Shape.ELLIPSOID, (0, 2.24, 0), (0.08, 0.11, 0.08), GOLD, gloss=0.3)


def _porch(azimuth: float, side: int) -> Iterator[Solid]:
    roof = striped("#b8472f", "#d4694a", (22, 0, 0))
    yield Solid(Shape.ARCH, _at(azimuth, 1.1, 0.65), (0.56, 0.65, 0.5), MASONRY, azimuth)
    yield Solid(Shape.BOX, _at(azimuth, 1.12, 1.34), (0.62, 0.04, 0.54), roof, azimuth)
    yield Solid(Shape.BOX, _at(azimuth, 0.6, 0.62), (0.45, 0.62, 0.02), MURALS[side], azimuth)
    yield Solid(Shape.CYLINDER, _at(azimuth, 0.84, 0.24), (0.11, 0.18, 0.11), STONE)
    yield Solid(Shape.ELLIPSOID, _at(azimuth, 0.84, 0.6), (0.19, 0.19, 0.19), BALLS[side])


def _ornaments(azimuth: float, side: int) -> Iterator[Solid]:
    """Between one porch and the next: a potted tree, a painted ball and a mirrored one."""
    pot = striped("#b5532f", "#e9c9a0", (0, 30, 0))
    corner = azimuth + math.pi / 4
    yield Solid(Shape.CYLINDER, _at(corner, 1.5, 0.22), (0.18, 0.14, 0.18), pot)
    yield Solid(Shape.ELLIPSOID, _at(corner, 1.5, 0.8), (0.25, 0.48, 0.25), LEAVES)
    yield Solid(Shape.ELLIPSOID, _at(corner + 0.36, 2.5, 0.24), (0.24,) * 3, BALLS[side - 1])
    yield Solid(Shape.ELLIPSOID, _at(corner - 0.36, 2.45, 0.22), (0.22,) * 3, GOLD, gloss=0.4)


def _arcade() -> Iterator[Solid]:
    radius = 7.0
    half_width = (radius + 0.15) * math.tan(math.pi / BAYS)
    for bay in range(BAYS):
        azimuth = 2 * math.pi * bay / BAYS
        yield Solid(Shape.ARCH, _at(azimuth, radius, 1), (half_width, 1, 0.15), PLASTER, azimuth)
        if bay % 3 != 2:
            height = 1.5 + 0.3 * math.sin(2.4 * bay)
            centre = _at(azimuth + 0.13, 8.4, height - 0.2)
            yield Solid(Shape.ELLIPSOID, centre, (0.42, height, 0.42), LEAVES)


def _at(azimuth: float, radius: float, height: float) -> Vector:
    return radius * math.sin(azimuth), height, radius * math.cos(azimuth)
