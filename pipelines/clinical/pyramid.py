"""Averages the known pixels down to a few cells, and enlarges a level into the gaps below it."""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Device, Shape, Tiles, cells_across
from deglare.gpu.language import Array, atomic_max, inline, kernel
from deglare.pipelines.clinical.holes import STENCIL_REACH, Holes
from deglare.pipelines.frame import Colour, Frame, colour_at
from deglare.pipelines.tiles import activate, no_tiles

TOP_SIZE = 16
NOTHING_KNOWN = -8.0
"""The colour that spreads when there is no known pixel at all; no real fill strays so far."""
PAD = STENCIL_REACH
"""Planes have this margin so that a row's loads need no test. What it holds is never used."""


@dataclass(frozen=True)
class Level:
    shape: Shape
    over: Shape | Tiles
    """Where the level has to be solved."""
    colours: Array
    weights: Array
    """The share of known pixels; where there is none, negative over a hole and else 0."""


def build_pyramid(frame: Frame, holes: Holes) -> tuple[list[Level], Array]:
    """From half size to the top, whose every cell has a colour; and `Fill.starved`."""
    device = frame.device
    half = _empty_level(device, holes.half_tiles)
    (down, across), paired, near = half.shape, frame.shape[1] // 2, holes.half_tiles.active
    halving = frame.pixels, frame.white, holes.roles, half.colours, half.weights
    device.run(halve_pixels, Tiles((down, paired), near), *halving)
    device.run(halve_last_column, (down, across - paired), *halving)
    quarter = no_tiles(device, cells_across(half.shape, 2, 2))
    device.run(halve_tiles, near.shape, near, quarter.active)
    level = _empty_level(device, quarter)
    device.run(halve_or_sample, level.shape, near, *halving, level.colours, level.weights)
    pyramid = [half, level]
    while max(level.shape) > TOP_SIZE:
        fine, level = level, _empty_level(device, cells_across(level.shape, 2, 2))
        device.run(halve, level.shape, fine.colours, fine.weights, level.colours, level.weights)
        pyramid.append(level)
    starved = device.zeros((1,), np.int32)
    device.run(guess_top, level.shape, level.colours, level.weights, starved)
    return pyramid, starved


def padded_planes(device: Device, shape: Shape) -> Array:
    return device.empty((3, shape[0] + 2 * PAD, shape[1] + 2 * PAD))


def _empty_level(device: Device, over: Shape | Tiles) -> Level:
    shape = over.shape if isinstance(over, Tiles) else over
    return Level(shape, over, padded_planes(device, shape), device.empty((shape[0], shape[1] + 1)))


@inline
def planar_colour(colours: Array, y: int, x: int) -> Colour:
    return colours[0, y + PAD, x + PAD], colours[1, y + PAD, x + PAD], colours[2, y + PAD, x + PAD]


@inline
def store_planar(colours: Array, y: int, x: int, colour: Colour) -> None:
    colours[0, y + PAD, x + PAD] = colour[0]
    colours[1, y + PAD, x + PAD] = colour[1]
    colours[2, y + PAD, x + PAD] = colour[2]


@inline
def add_known(total: Colour, weight: float, colour: Colour) -> Colour:
    r, g, b = total
    known = weight > 0.0
    return (
        r + weight * colour[0] if known else r,
        g + weight * colour[1] if known else g,
        b + weight * colour[2] if known else b,
    )


@inline
def store_mean(
    colours: Array,
    weights: Array,
    y: int,
    x: int,
    four: tuple[Colour, Colour, Colour, Colour],
    w: tuple[float, float, float, float],
) -> None:
    total = add_known(add_known((0.0, 0.0, 0.0), w[0], four[0]), w[1], four[1])
    r, g, b = add_known(add_known(total, w[2], four[2]), w[3], four[3])
    known = max(w[0], 0.0) + max(w[1], 0.0) + max(w[2], 0.0) + max(w[3], 0.0)
    unit = 1.0 / max(known, 1e-20)
    store_planar(colours, y, x, (r * unit, g * unit, b * unit))
    weights[y, x] = 0.25 * known if known > 0.0 else min(w[0], w[1], w[2], w[3])


@inline
def merge_pixels(
    pixels: Array,
    white: float,
    roles: Array,
    colours: Array,
    weights: Array,
    y: int,
    x: int,
    dx: int,
) -> None:
    y0, y1, x0, x1 = 2 * y, min(2 * y + 1, roles.shape[0] - 1), 2 * x, 2 * x + dx
    four = (
        colour_at(pixels, white, y0, x0),
        colour_at(pixels, white, y0, x1),
        colour_at(pixels, white, y1, x0),
        colour_at(pixels, white, y1, x1),
    )
    w = float(roles[y0, x0]), float(roles[y0, x1]), float(roles[y1, x0]), float(roles[y1, x1])
    store_mean(colours, weights, y, x, four, w)


@kernel()
def halve_tiles(row: int, column: int, fine: Array, active: Array) -> None:
    if fine[row, column]:
        top, left = row * TILE_HEIGHT >> 1, column * TILE_WIDTH >> 1
        bottom, right = top + (TILE_HEIGHT >> 1), left + (TILE_WIDTH >> 1)
        activate(active, top - 1, left - 1, bottom + 1, right + 1)  # half the reach is in `fine`


@kernel(cost=4)
def halve_pixels(
    y: int, x: int, pixels: Array, white: float, roles: Array, colours: Array, weights: Array
) -> None:
    merge_pixels(pixels, white, roles, colours, weights, y, x, 1)


@kernel()
def halve_last_column(
    y: int, _: int, pixels: Array, white: float, roles: Array, colours: Array, weights: Array
) -> None:
    merge_pixels(pixels, white, roles, colours, weights, y, roles.shape[1] >> 1, 0)


@inline
def merge_cells(
    y: int, x: int, fine: Array, fine_weights: Array, colours: Array, weights: Array
) -> None:
    y0, y1, x0, x1 = 2 * y, min(2 * y + 1, fine_weights.shape[0] - 1), 2 * x, 2 * x + 1
    four = (
        planar_colour(fine, y0, x0),
        planar_colour(fine, y0, x1),
        planar_colour(fine, y1, x0),
        planar_colour(fine, y1, x1),
    )
    upper, lower = fine_weights[y0, x1], fine_weights[y1, x1]
    paired = x1 < fine.shape[2] - 2 * PAD
    w = (
        fine_weights[y0, x0],
        upper if paired else 0.0,
        fine_weights[y1, x0],
        lower if paired else 0.0,
    )
    store_mean(colours, weights, y, x, four, w)


@kernel(cost=4)
def halve(y: int, x: int, fine: Array, fine_weights: Array, colours: Array, weights: Array) -> None:
    merge_cells(y, x, fine, fine_weights, colours, weights)


@kernel(cost=6)
def halve_or_sample(
    y: int,
    x: int,
    near: Array,
    pixels: Array,
    white: float,
    roles: Array,
    half: Array,
    half_weights: Array,
    colours: Array,
    weights: Array,
) -> None:
    """Away from the holes one pixel stands for sixteen, so that the cost follows the holes."""
    if near[2 * y // TILE_HEIGHT, 2 * x // TILE_WIDTH]:
        merge_cells(y, x, half, half_weights, colours, weights)
    else:
        qy, qx = min(4 * y + 1, roles.shape[0] - 1), min(4 * x + 1, roles.shape[1] - 1)
        store_planar(colours, y, x, colour_at(pixels, white, qy, qx))
        weights[y, x] = float(roles[qy, qx])


@kernel()
def guess_top(y: int, x: int, colours: Array, weights: Array, starved: Array) -> None:
    """Unknown cells take a mean of the known ones, the nearest counting most."""
    if weights[y, x] > 0.0:
        return
    total, mass = (0.0, 0.0, 0.0), 0.0
    for qy in range(colours.shape[1] - 2 * PAD):
        for qx in range(colours.shape[2] - 2 * PAD):
            if weights[qy, qx] > 0.0:
                squared = float((qy - y) * (qy - y) + (qx - x) * (qx - x))
                weight = weights[qy, qx] / (squared * squared)
                total = add_known(total, weight, planar_colour(colours, qy, qx))
                mass += weight
    mean = NOTHING_KNOWN, NOTHING_KNOWN, NOTHING_KNOWN
    if mass > 0.0:
        mean = total[0] / mass, total[1] / mass, total[2] / mass
    elif weights[y, x] < 0.0:
        atomic_max(starved, 0, 1)
    store_planar(colours, y, x, mean)


@inline
def enlarged(coarse: Array, y: int, x: int) -> Colour:
    """Bilinear: a pixel lies a quarter of the way from its parent to the next."""
    y0, y1 = y >> 1, min(max((y >> 1) + 2 * (y & 1) - 1, 0), coarse.shape[1] - 2 * PAD - 1)
    x0, x1 = x >> 1, min(max((x >> 1) + 2 * (x & 1) - 1, 0), coarse.shape[2] - 2 * PAD - 1)
    total = add_known((0.0, 0.0, 0.0), 0.5625, planar_colour(coarse, y0, x0))
    total = add_known(total, 0.1875, planar_colour(coarse, y0, x1))
    total = add_known(total, 0.1875, planar_colour(coarse, y1, x0))
    return add_known(total, 0.0625, planar_colour(coarse, y1, x1))


@kernel(cost=3)
def enlarge(y: int, x: int, coarse: Array, weights: Array, colours: Array) -> None:
    if float(weights[y, x]) <= 0.0:
        store_planar(colours, y, x, enlarged(coarse, y, x))
