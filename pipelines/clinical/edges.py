"""How steep the edges of a frame's glare are. Its fringes and halos are about as narrow."""

import numpy as np

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH
from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.mask import Mask
from deglare.pipelines.frame import Frame, colour_at

FEW_TILES = 2.0
"""So many flat tiles are counted in, lest one edge decide."""
_LEVELS = 255.0


def measure_edges(frame: Frame, mask: Mask) -> Array:
    """Read it with `steepness`."""
    edges, active = frame.device.zeros((2,), np.int32), mask.tiles.active
    frame.device.run(
        add_up_steps, active.shape, active, frame.pixels, frame.white, mask.pixels, edges
    )
    return edges


@inline
def steepness(edges: Array) -> float:
    """In whiteness a pixel: the mean, over the tiles where glare begins, of its steepest step."""
    return float(edges[0]) / (_LEVELS * (float(edges[1]) + FEW_TILES))


@inline
def whiteness(pixels: Array, white: float, y: int, x: int) -> float:
    r, g, b = colour_at(pixels, white, y, x)
    return min(r, g, b)


@kernel(cost=20)
def add_up_steps(
    row: int, column: int, active: Array, pixels: Array, white: float, mask: Array, edges: Array
) -> None:
    """Only along rows, so that interlacing does not pass for sharpness."""
    if active[row, column] == 0:
        return
    steepest = 0.0
    for y in range(row * TILE_HEIGHT, min((row + 1) * TILE_HEIGHT, mask.shape[0])):
        for x in range(max(column * TILE_WIDTH, 1), min((column + 1) * TILE_WIDTH, mask.shape[1])):
            if mask[y, x] and not mask[y, x - 1]:
                step = whiteness(pixels, white, y, x) - whiteness(pixels, white, y, x - 1)
                steepest = max(steepest, step)
    if steepest > 0.0:
        atomic_add(edges, 0, int(_LEVELS * steepest + 0.5))
        atomic_add(edges, 1, 1)
