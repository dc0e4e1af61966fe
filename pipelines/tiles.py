"""Finds the tiles where a step has work to do, and counts pixels there."""

import numpy as np

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Device, Shape, Tiles, cells_across
from deglare.gpu.language import Array, atomic_add, inline, kernel, sweep
from deglare.pipelines.frame import is_set


def tile_grid(shape: Shape) -> Shape:
    return cells_across(shape, TILE_HEIGHT, TILE_WIDTH)


def no_tiles(device: Device, shape: Shape) -> Tiles:
    return Tiles(shape, device.zeros(tile_grid(shape), np.uint8))


def tiles_above(device: Device, planes: Array, plane: int, least: float) -> Tiles:
    """Those in which one of a stack of planes exceeds `least`."""
    tiles = no_tiles(device, planes.shape[1:])
    device.run(
        mark_above, (tiles.active.shape[0], planes.shape[2]), planes, plane, least, tiles.active
    )
    return tiles


@inline
def activate(active: Array, top: int, left: int, bottom: int, right: int) -> None:
    """Mark the tiles under a box of pixels, which may overhang the frame."""
    last_row = min((bottom - 1) // TILE_HEIGHT, active.shape[0] - 1)
    last_column = min((right - 1) // TILE_WIDTH, active.shape[1] - 1)
    for row in range(max(top, 0) // TILE_HEIGHT, last_row + 1):
        for column in range(max(left, 0) // TILE_WIDTH, last_column + 1):
            active[row, column] = 1


@kernel(cost=2)
def mark_above(row: int, x: int, planes: Array, plane: int, least: float, active: Array) -> None:
    top, largest = row * TILE_HEIGHT, float(least)
    for k in sweep(min(TILE_HEIGHT, planes.shape[1] - top)):
        largest = max(largest, planes[plane, top + k, x])
    if largest > least:
        active[row, x // TILE_WIDTH] = 1


@kernel(cost=20)
def count_marked(
    row: int, column: int, marked: Array, active: Array, tally: Array, index: int
) -> None:
    """Over the tile grid: add the active tiles' marked pixels to `tally[index]`."""
    if not is_set(active, row, column):
        return
    left, count = column * TILE_WIDTH, 0
    for y in range(row * TILE_HEIGHT, min((row + 1) * TILE_HEIGHT, marked.shape[0])):
        if left + TILE_WIDTH <= marked.shape[1]:
            for k in range(TILE_WIDTH):  # a known count is unrolled
                count += int(marked[y, left + k])
        else:
            for x in range(left, marked.shape[1]):
                count += int(marked[y, x])
    if count > 0:
        atomic_add(tally, index, count)
