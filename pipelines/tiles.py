"""Finds the tiles where a step has work to do, and counts pixels there."""

import numpy as np

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Device, Shape, Tiles, cells_across
from deglare.gpu.language import Array, atomic_add, inline, kernel


def tile_grid(shape: Shape) -> Shape:
    return cells_across(shape, TILE_HEIGHT, TILE_WIDTH)


def no_tiles(device: Device, shape: Shape) -> Tiles:
    return Tiles(shape, device.zeros(tile_grid(shape), np.uint8))


@inline
def activate(active: Array, y: int, x: int, margin: int) -> None:
    """Mark the tiles within `margin` of a pixel; `margin` is at most half a tile."""
    top, left = max(y - margin, 0) // TILE_HEIGHT, max(x - margin, 0) // TILE_WIDTH
    bottom = min((y + margin) // TILE_HEIGHT, active.shape[0] - 1)
    right = min((x + margin) // TILE_WIDTH, active.shape[1] - 1)
    active[top, left] = 1
    active[top, right] = 1
    active[bottom, left] = 1
    active[bottom, right] = 1


@kernel(cost=20)
def count_marked(row: int, column: int, marked: Array, tally: Array, index: int) -> None:
    """Over the tile grid: add the marked pixels to `tally[index]`."""
    count = 0
    for y in range(row * TILE_HEIGHT, min((row + 1) * TILE_HEIGHT, marked.shape[0])):
        for x in range(column * TILE_WIDTH, min((column + 1) * TILE_WIDTH, marked.shape[1])):
            count += int(marked[y, x])
    if count > 0:
        atomic_add(tally, index, count)
