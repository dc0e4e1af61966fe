"""Separable filters on thumbnail planes. Their lengths are in cells, and grow with the view."""

from math import exp

import numpy as np

from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.clinical.thumbnail import Thumbnail, in_view, view_scale

EDGE_LIFT = 16
"""To a median, what lies outside the view is this much lighter than the cell itself. The bright
line that cameras draw along a border then does not stand out."""


def blur(thumbnail: Thumbnail, plane: Array, *, sigma: float) -> Array:
    rows, blurred = thumbnail.plane(np.float32), thumbnail.plane(np.float32)
    thumbnail.run(blur_along, plane, thumbnail.tally, 0, 1, sigma, rows)
    thumbnail.run(blur_along, rows, thumbnail.tally, 1, 0, sigma, blurred)
    return blurred


def largest_nearby(thumbnail: Thumbnail, plane: Array, *, reach: float) -> Array:
    rows, largest = thumbnail.plane(), thumbnail.plane()
    thumbnail.run(largest_along, plane, thumbnail.tally, 0, 1, reach, rows)
    thumbnail.run(largest_along, rows, thumbnail.tally, 1, 0, reach, largest)
    return largest


def median(thumbnail: Thumbnail, colours: Array, *, spacing: float, slant: int = 0) -> Array:
    """Of nine samples `spacing` apart along a line, then across it; diagonal if `slant` is 1."""
    levels, tally = thumbnail.levels, thumbnail.tally
    lines, result = thumbnail.plane(np.uint8, 3), thumbnail.plane(np.uint8, 3)
    thumbnail.run(median_along, colours, levels, tally, slant, 1, spacing, lines)
    thumbnail.run(median_along, lines, levels, tally, 1, -slant, spacing, result)
    return result


@inline
def middle(a: int, b: int, c: int) -> int:
    return max(min(a, b), min(max(a, b), c))


@inline
def in_order(a: int, b: int, c: int) -> tuple[int, int, int]:
    return min(a, b, c), middle(a, b, c), max(a, b, c)


@inline
def median_of_nine(
    p: tuple[int, int, int], q: tuple[int, int, int], r: tuple[int, int, int]
) -> int:
    """Given as three triples, each `in_order`."""
    return middle(max(p[0], q[0], r[0]), middle(p[1], q[1], r[1]), min(p[2], q[2], r[2]))


@kernel(cost=2)
def blur_along(
    y: int, x: int, plane: Array, tally: Array, dy: int, dx: int, sigma: float, blurred: Array
) -> None:
    width = sigma * view_scale(tally)
    total, mass = float(plane[y, x]), 1.0
    for k in sweep(int(2.5 * width + 0.5)):
        step = k + 1
        weight = exp(-0.5 * float(step * step) / (width * width))
        before, after = plane[y - step * dy, x - step * dx], plane[y + step * dy, x + step * dx]
        total += weight * (float(before) + float(after))
        mass += 2.0 * weight
    blurred[y, x] = total / mass


@kernel(cost=2)
def largest_along(
    y: int, x: int, plane: Array, tally: Array, dy: int, dx: int, reach: float, result: Array
) -> None:
    largest = 0.0
    for k in sweep(int(reach * view_scale(tally) + 1.5)):
        before, after = plane[y - k * dy, x - k * dx], plane[y + k * dy, x + k * dx]
        largest = max(largest, float(before), float(after))
    result[y, x] = int(largest)


@inline
def level_or(planes: Array, c: int, y: int, x: int, outside: int) -> int:
    return int(planes[c, y, x]) if planes[c, y, x] != 0 else int(outside)


@inline
def three_along(
    planes: Array, c: int, y: int, x: int, dy: int, dx: int, outside: int
) -> tuple[int, int, int]:
    return in_order(
        level_or(planes, c, y - dy, x - dx, outside),
        level_or(planes, c, y, x, outside),
        level_or(planes, c, y + dy, x + dx, outside),
    )


@kernel(cost=2)
def median_along(
    y: int,
    x: int,
    colours: Array,
    levels: Array,
    tally: Array,
    down: int,
    across: int,
    spacing: float,
    result: Array,
) -> None:
    step = max(int(spacing * view_scale(tally) + 0.5), 1)
    dy, dx = down * step, across * step
    for c in sweep(3):
        outside = min(int(colours[c, y, x]) + EDGE_LIFT, 255)
        level = median_of_nine(
            three_along(colours, c, y - 3 * dy, x - 3 * dx, dy, dx, outside),
            three_along(colours, c, y, x, dy, dx, outside),
            three_along(colours, c, y + 3 * dy, x + 3 * dx, dy, dx, outside),
        )
        result[c, y, x] = level if in_view(levels, y, x) else 0
