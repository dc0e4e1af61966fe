"""Fills holes with the smoothest surface that continues the tissue's slope (biharmonic).

Each level of a pyramid starts from the one above and takes a few relaxation sweeps, so the cost
follows the holes' area. No texture is invented.
"""

from itertools import pairwise
from math import cos, pi
from typing import NamedTuple

from deglare.gpu.device import Device
from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.holes import DISTRUSTED, Holes, share_replaced
from deglare.pipelines.clinical.pyramid import (
    NOTHING_KNOWN,
    PAD,
    Level,
    build_pyramid,
    enlarge,
    enlarged,
    padded_planes,
    planar_colour,
    store_planar,
)
from deglare.pipelines.frame import TINY, Colour, Frame, colour_at, mix, store_colour


class Fill(NamedTuple):
    pixels: Array
    starved: Array
    """Holds 1 if there are holes but no known pixel at all. The frame then stays as it is."""


def fill_smoothly(
    frame: Frame,
    holes: Holes,
    *,
    tension: float,
    sweeps: tuple[int, ...],
    agreement: float = 0.0,
    from_half: bool = False,
) -> Fill:
    """`tension` flattens the surface, so that it carries the edge's slope less far.

    `sweeps` are per level, finest first, and even: the result lands in the buffer it started from.

    A pixel that is within `agreement` of its fill is mostly tissue, and keeps part of its texture.

    `from_half` solves no finer than at half size, and enlarges that.
    """
    device, pixels, white = frame.device, frame.pixels, frame.white
    levels, starved = build_pyramid(frame, holes)
    if not from_half:
        levels.insert(
            0, Level(frame.shape, holes.tiles, padded_planes(device, frame.shape), holes.roles)
        )
        device.run(load_pixels, holes.tiles, pixels, white, levels[0].colours)
    for depth, (level, coarse) in reversed(list(enumerate(pairwise(levels), int(from_half)))):
        device.run(enlarge, level.over, coarse.colours, level.weights, level.colours)
        if depth < len(sweeps):
            _relax(device, level, sweeps=sweeps[depth], tension=tension)
    filled, store = device.copy(pixels), store_enlarged if from_half else store_holes
    device.run(store, holes.tiles, pixels, white, levels[0].colours, holes.roles, agreement, filled)
    return Fill(filled, starved)


def _relax(device: Device, level: Level, *, sweeps: int, tension: float) -> None:
    """Chebyshev's step sizes damp a band of the stencil's spectrum in the fewest sweeps."""
    highest = 64 + 8 * tension
    lowest = highest / (1.5 * sweeps**2)
    source, target = level.colours, padded_planes(device, level.shape)
    for k in range(sweeps):
        root = (highest + lowest + (highest - lowest) * cos(pi * (k + 0.5) / sweeps)) / 2
        device.run(relax, level.over, source, level.weights, tension, 1 / root, target)
        source, target = target, source


@kernel()
def load_pixels(y: int, x: int, pixels: Array, white: float, colours: Array) -> None:
    store_planar(colours, y, x, colour_at(pixels, white, y, x))


@inline
def four_around(u: Array, c: int, y: int, x: int, dy: int, dx: int) -> float:
    """The sum over an offset and its quarter turns."""
    return float(
        u[c, y + dy, x + dx] + u[c, y - dy, x - dx] + u[c, y + dx, x - dy] + u[c, y - dx, x + dy]
    )


@inline
def relaxed(u: Array, c: int, y: int, x: int, free: bool, tension: float, step: float) -> float:
    near, corners = four_around(u, c, y, x, 0, 1), four_around(u, c, y, x, 1, 1)
    own = float(u[c, y, x])
    bending = 20.0 * own - 8.0 * near + 2.0 * corners + four_around(u, c, y, x, 0, 2)
    moved = own - step * (bending + tension * (4.0 * own - near))
    return moved if free else own


@kernel(cost=4)
def relax(
    y: int, x: int, source: Array, weights: Array, tension: float, step: float, target: Array
) -> None:
    """One step down the gradient of |Δu|² + tension |∇u|². The frame's edge keeps its guess."""
    inner = (PAD <= y < source.shape[1] - 3 * PAD) & (PAD <= x < source.shape[2] - 3 * PAD)
    free = inner & (float(weights[y, x]) < 0.0)
    r = relaxed(source, 0, y + PAD, x + PAD, free, tension, step)
    g = relaxed(source, 1, y + PAD, x + PAD, free, tension, step)
    b = relaxed(source, 2, y + PAD, x + PAD, free, tension, step)
    store_planar(target, y, x, (r, g, b))


@inline
def blended(own: Colour, fill: Colour, role: int, agreement: float) -> Colour:
    apart = max(abs(fill[0] - own[0]), abs(fill[1] - own[1]), abs(fill[2] - own[2]))
    colour = mix(own, fill, share_replaced(role) * min(apart / (agreement + TINY), 1.0))
    return colour if (role < 0) & (fill[0] > 0.5 * NOTHING_KNOWN) else own


@kernel(cost=3)
def store_holes(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    colours: Array,
    roles: Array,
    agreement: float,
    filled: Array,
) -> None:
    own, fill = colour_at(pixels, white, y, x), planar_colour(colours, y, x)
    store_colour(filled, white, y, x, blended(own, fill, int(roles[y, x]), agreement))


@kernel(cost=6)
def store_enlarged(
    y: int,
    x: int,
    pixels: Array,
    white: float,
    colours: Array,
    roles: Array,
    agreement: float,
    filled: Array,
) -> None:
    if roles[y, x] < DISTRUSTED:
        own, fill = colour_at(pixels, white, y, x), enlarged(colours, y, x)
        store_colour(filled, white, y, x, blended(own, fill, int(roles[y, x]), agreement))
