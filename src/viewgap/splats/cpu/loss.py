"""Stage 5: L1 + SSIM and its gradient by the image, in two passes over the rows.

A row is its 3 W interleaved floats, so a neighbouring pixel is 3 floats away. Each pass blurs
down the columns into lines on the stack, a stretch at a time, and then along those lines.
"""

from typing import NamedTuple

import numpy as np

from viewgap.splats.cpu.jit import inline, kernel
from viewgap.splats.cpu.simd.lanes import lane_numbers, spread, where
from viewgap.splats.cpu.simd.memory import load, load_one, load_within, stack_floats, store
from viewgap.splats.cpu.simd.primitives import WIDTH, Lanes, Memory
from viewgap.splats.cpu.simd.team import claim

_RADIUS = 5
_BELL = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 1.5**2))
_WINDOW = (_BELL / _BELL.sum()).astype(np.float32)
_C1, _C2 = 0.01**2, 0.03**2

_ROWS = 8
_STRETCH = 512
_LINE = WIDTH + _STRETCH + WIDTH


class Comparison(NamedTuple):
    """L is 3 W rounded up to whole vectors."""

    colour: Memory
    photo: Memory
    """(H, 3 W) float32 and uint8."""
    ssim_weight: float
    slopes: Memory
    """(H, 3 L) SSIM's derivatives by the local means of x, x^2 and x y, vector by vector."""
    losses: Memory
    """(H, 16) adding up to the loss times 3 H W."""
    gradient: Memory
    """(H, L)"""


@kernel
def compare(queue: Memory, images: Comparison) -> None:
    lines = stack_floats()
    height, length = images.colour.shape
    for top in claim(queue, 0, height, _ROWS):
        for row in range(top, min(top + _ROWS, height)):
            total = spread(0.0)
            for start in range(0, length, _STRETCH):
                end = min(start + _STRETCH, length)
                for column in range(start - WIDTH, end + WIDTH, WIDTH):
                    _blur_moments(images, row, column, lines, WIDTH + column - start)
                for column in range(start, end, WIDTH):
                    total += _compare_at(images, row, column, lines, WIDTH + column - start)
            store(images.losses, WIDTH * row, total)


@kernel
def differentiate(queue: Memory, images: Comparison) -> None:
    lines = stack_floats()
    height, length = images.colour.shape
    for top in claim(queue, 0, height, _ROWS):
        for row in range(top, min(top + _ROWS, height)):
            for start in range(0, length, _STRETCH):
                end = min(start + _STRETCH, length)
                for column in range(start - WIDTH, end + WIDTH, WIDTH):
                    _blur_slopes(images, row, column, lines, WIDTH + column - start)
                for column in range(start, end, WIDTH):
                    gradient = _gradient_at(images, row, column, lines, WIDTH + column - start)
                    store(images.gradient, row * images.gradient.shape[1] + column, gradient)


@inline
def _rows_around(images: Comparison, row: int, column: int) -> range:
    height, length = images.colour.shape
    end = min(row + _RADIUS + 1, height) if 0 <= column < length else 0
    return range(max(row - _RADIUS, 0), end)


@inline
def _blur_moments(images: Comparison, row: int, column: int, lines: Memory, at: int) -> None:
    length = images.colour.shape[1]
    mean_x = mean_y = squares = products = spread(0.0)
    for other in _rows_around(images, row, column):
        weight = load_one(_WINDOW, other - row + _RADIUS)
        x = load_within(images.colour, other * length + column)
        y = load_within(images.photo, other * length + column) * (1 / 255)
        mean_x += weight * x
        mean_y += weight * y
        squares += weight * (x * x + y * y)
        products += weight * (x * y)
    inside = lane_numbers() < length - column
    store(lines, at, where(inside, mean_x, 0.0))
    store(lines, at + _LINE, where(inside, mean_y, 0.0))
    store(lines, at + 2 * _LINE, where(inside, squares, 0.0))
    store(lines, at + 3 * _LINE, where(inside, products, 0.0))


@inline
def _blur_slopes(images: Comparison, row: int, column: int, lines: Memory, at: int) -> None:
    by_mean = by_squares = by_products = spread(0.0)
    for other in _rows_around(images, row, column):
        weight = load_one(_WINDOW, other - row + _RADIUS)
        source = other * images.slopes.shape[1] + 3 * column
        by_mean += weight * load(images.slopes, source)
        by_squares += weight * load(images.slopes, source + WIDTH)
        by_products += weight * load(images.slopes, source + 2 * WIDTH)
    store(lines, at, by_mean)
    store(lines, at + _LINE, by_squares)
    store(lines, at + 2 * _LINE, by_products)


@inline
def _blur_along(lines: Memory, at: int) -> Lanes:
    total = spread(0.0)
    for tap in range(2 * _RADIUS + 1):
        total += load_one(_WINDOW, tap) * load(lines, at + 3 * (tap - _RADIUS))
    return total


@inline
def _pixels(images: Comparison, row: int, column: int) -> tuple[Lanes, Lanes]:
    at = row * images.colour.shape[1] + column
    return load_within(images.colour, at), load_within(images.photo, at) / 255.0


@inline
def _compare_at(images: Comparison, row: int, column: int, lines: Memory, at: int) -> Lanes:
    """Returns the loss, and stores the slopes."""
    mean_x, mean_y = _blur_along(lines, at), _blur_along(lines, at + _LINE)
    product, square = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    light, light_scale = 2.0 * product + _C1, 1.0 / (square + _C1)
    structure = 2.0 * (_blur_along(lines, at + 3 * _LINE) - product) + _C2
    structure_scale = 1.0 / (_blur_along(lines, at + 2 * _LINE) - square + _C2)
    scale = light_scale * structure_scale
    ssim = light * structure * scale
    by_mean = mean_y * (structure - light) * scale - mean_x * ssim * (light_scale - structure_scale)

    inside = lane_numbers() < images.colour.shape[1] - column
    target = row * images.slopes.shape[1] + 3 * column
    store(images.slopes, target, where(inside, 2.0 * by_mean, 0.0))
    store(images.slopes, target + WIDTH, where(inside, -ssim * structure_scale, 0.0))
    store(images.slopes, target + 2 * WIDTH, where(inside, 2.0 * light * scale, 0.0))
    x, y = _pixels(images, row, column)
    weight = images.ssim_weight
    return where(inside, (1.0 - weight) * abs(x - y) + weight * (1.0 - ssim), 0.0)


@inline
def _gradient_at(images: Comparison, row: int, column: int, lines: Memory, at: int) -> Lanes:
    x, y = _pixels(images, row, column)
    by_ssim = _blur_along(lines, at) + 2.0 * x * _blur_along(lines, at + _LINE)
    by_ssim += y * _blur_along(lines, at + 2 * _LINE)
    sign = where(x > y, 1.0, where(x < y, -1.0, 0.0))
    weight = images.ssim_weight
    return ((1.0 - weight) * sign - weight * by_ssim) * (1.0 / images.colour.size)
