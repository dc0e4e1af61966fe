"""Finds the tiles where a step has work to do, and counts pixels there."""

import numpy as np

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Device, Shape, Tiles, cells_across
from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.frame import is_set


def tile_grid(shape: Shape) -> Shape:
    return cells_across(shape, TILE_HEIGHT, TILE_WIDTH)


def no_tiles(device: Device, shape: Shape) -> Tiles:
    return Tiles(shape, device.zeros(tile_grid(shape), np.uint8))


def tiles_above(device: Device, planes: Array, plane: int, least: float) -> Tiles:
    """Those in which one of a stack of planes exceeds `least`."""
    shape = planes.shape[1:]
    active = device.empty(tile_grid(shape), np.uint8)
    device.run(mark_above, active.shape, planes, plane, least, active)
    return Tiles(shape, active)


@inline
def activate(active: Array, top: int, left: int, bottom: int, right: int) -> None:
    """Mark the tiles under a box of pixels, which may overhang the frame."""
    last_row = min((bottom - 1) // TILE_HEIGHT, active.shape[0] - 1)
    last_column = min((right - 1) // TILE_WIDTH, active.shape[1] - 1)
    for row in range(max(top, 0) // TILE_HEIGHT, last_row + 1):
        for column in range(max(left, 0) // TILE_WIDTH, last_column + 1):
            active[row, column] = 1


@kernel(cost=20)
def mark_above(
    row: int, column: int, planes: Array, plane: int, least: float, active: Array
) -> None:
    left, above = column * TILE_WIDTH, 0
    for y in range(row * TILE_HEIGHT, min((row + 1) * TILE_HEIGHT, planes.shape[1])):
        if left + TILE_WIDTH <= planes.shape[2]:
            for k in range(TILE_WIDTH):  # a known count makes whole vectors
                above |= int(planes[plane, y, left + k] > least)
        else:
            for x in range(left, planes.shape[2]):
                above |= int(planes[plane, y, x] > least)
    active[row, column] = above


@kernel(cost=20)
def count_marked(
    row: int, column: int, marked: Array, active: Array, tally: Array, index: int
) -> None:
    """Over the tile grid: add the active tiles' marked pixels to `tally[index]`."""
    if not is_set(active, row, column):
        return
    count = 0
    for y in range(row * TILE_HEIGHT, min((row + 1) * TILE_HEIGHT, marked.shape[0])):
        for x in range(column * TILE_WIDTH, min((column + 1) * TILE_WIDTH, marked.shape[1])):
            count += int(marked[y, x])
    if count > 0:
        atomic_add(tally, index, count)
