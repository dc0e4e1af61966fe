"""Subtracts the specular light (Chwyl et al., Eq. 3), leaning on the fill where channels clip."""

from typing import NamedTuple

import numpy as np

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.holes import DISTRUSTED, IGNORED, Holes
from deglare.pipelines.clinical.light import encoded, headroom, lamp_colour, linear, white_excess
from deglare.pipelines.clinical.scene import Scene
from deglare.pipelines.clinical.thumbnail import interpolated, tiles_under
from deglare.pipelines.frame import TINY, Colour, Frame, clamp, colour_at, mix, store_colour

FAINTEST_LIGHT = 0.002
"""Linear. Less is within the estimate's noise, and is left."""
MOST_OF_WEAKEST = 0.9
STRONG_RIM = 0.3
"""Light over the tissue's own, beyond which an error in the lamp's colour outweighs the fill's."""
FAINT_HALO = 0.15
"""A pixel that lacks this share of the fill's strongest channel is halo, and takes the fill."""
RIM_SHARE = 0.85


class Subtraction(NamedTuple):
    diffuse: Array
    touched: Array
    """The replaced pixels, and every other that the veil lies on."""
    tiles: Tiles


def subtract_light(
    frame: Frame,
    scene: Scene,
    holes: Holes,
    *,
    filled: Array,
    veil: Array,
    cell: int,
    holes_only: bool,
    strength: float,
) -> Subtraction:
    device, veiled = frame.device, tiles_under(frame, cell, veil, 1, FAINTEST_LIGHT)
    bare, either = device.empty(veiled.active.shape, np.uint8), device.copy(veiled.active)
    device.run(sort_tiles, bare.shape, holes.tiles.active, bare, either)
    diffuse, touched = device.copy(frame.pixels), device.zeros(frame.shape, np.bool_)
    images = frame.pixels, frame.white, filled, holes.roles, diffuse, touched
    light = scene.white, scene.lamp, strength
    device.run(subtract_glints, Tiles(frame.shape, bare), *images, *light)
    device.run(subtract_veil, veiled, *images, *light, cell, veil, holes_only)
    return Subtraction(diffuse, touched, Tiles(frame.shape, either))


@inline
def without_glint(colour: Colour, fill: Colour, white: Array, lamp: Array) -> Colour:
    """Linear. On a faint rim the tissue shows: the lamp's light is taken off, not painted over."""
    r, g, b = linear(colour)
    r0, g0, b0 = linear(fill)
    faint = 1.0 - max(abs(r - r0), abs(g - g0), abs(b - b0)) / (STRONG_RIM * (r0 + g0 + b0 + 0.01))
    no_halo = 1.0 - (max(r0, g0, b0) - max(r, g, b)) / (FAINT_HALO * max(r0, g0, b0) + TINY)
    shows = (
        RIM_SHARE
        * headroom(max(colour[0], colour[1], colour[2]), white)
        * clamp(min(faint, no_halo), 0.0, 1.0)
    )
    rim = shows * white_excess((r, g, b), (r0, g0, b0))
    red, green, blue = lamp_colour(lamp)
    red *= min(4.0 * headroom(fill[0], white), 1.0)  # red tissue can clip without any glare
    r, g, b = mix((r0, g0, b0), (r, g, b), shows)
    return r - rim * red, g - rim * green, b - rim * blue


@inline
def weakened(colour: Colour, bare: Colour, strength: float, changes: bool) -> Colour:
    """A colour, taken that share of the way to a linear one."""
    result = encoded(mix(linear(colour), bare, strength))
    return result if changes & (strength > 0.0) else colour


@kernel()
def sort_tiles(row: int, column: int, holes: Array, bare: Array, either: Array) -> None:
    """`either` starts as the veiled tiles. Most holes have no veil, which costs more to look up."""
    bare[row, column] = int(holes[row, column]) > int(either[row, column])
    either[row, column] = max(int(holes[row, column]), int(either[row, column]))


@kernel(cost=6)
def subtract_glints(
    y: int,
    x: int,
    pixels: Array,
    full: float,
    filled: Array,
    roles: Array,
    diffuse: Array,
    touched: Array,
    white: Array,
    lamp: Array,
    strength: float,
) -> None:
    colour, changes = colour_at(pixels, full, y, x), int(roles[y, x]) < DISTRUSTED
    bare = without_glint(colour, colour_at(filled, full, y, x), white, lamp)
    touched[y, x] = changes
    store_colour(diffuse, full, y, x, weakened(colour, bare, strength, changes))


@kernel(cost=10)
def subtract_veil(
    y: int,
    x: int,
    pixels: Array,
    full: float,
    filled: Array,
    roles: Array,
    diffuse: Array,
    touched: Array,
    white: Array,
    lamp: Array,
    strength: float,
    cell: int,
    veil: Array,
    holes_only: int,
) -> None:
    colour, fill = colour_at(pixels, full, y, x), colour_at(filled, full, y, x)
    r, g, b = without_glint(colour, fill, white, lamp)
    r0, g0, b0 = linear(fill)
    sr, sg = interpolated(veil, 0, cell, y, x), interpolated(veil, 1, cell, y, x)
    sb, role = interpolated(veil, 2, cell, y, x), int(roles[y, x])
    share = min(MOST_OF_WEAKEST * min(r0 / (sr + TINY), g0 / (sg + TINY), b0 / (sb + TINY)), 1.0)
    veiled = (share * sg > FAINTEST_LIGHT) & (role != IGNORED) & (holes_only == 0)
    changes, bare = (role < DISTRUSTED) | veiled, (r - share * sr, g - share * sg, b - share * sb)
    touched[y, x] = changes
    store_colour(diffuse, full, y, x, weakened(colour, bare, strength, changes))
