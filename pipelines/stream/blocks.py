"""Blocks of cells that move as one, and how kernels look back along their motion."""

from deglare.gpu.device import Shape
from deglare.gpu.language import Array, inline
from deglare.pipelines.clinical.thumbnail import interpolated
from deglare.pipelines.frame import Colour

BLOCK = 4
"""Cells to the side of a block."""
DOWN, ACROSS = range(2)
"""The motion's planes: how many cells from a block its tissue was in the frame before."""

Four = tuple[float, float, float, float]


def with_margin(blocks: Shape, reach: int) -> Shape:
    return blocks[0] + 2 * reach, blocks[1] + 2 * reach


@inline
def motion_at(motion: Array, cell: int, y: int, x: int) -> tuple[float, float]:
    """In pixels, under a pixel; or, with `cell` at 1, in cells under a cell."""
    down = interpolated(motion, DOWN, BLOCK * cell, y, x)
    return float(cell) * down, float(cell) * interpolated(motion, ACROSS, BLOCK * cell, y, x)


@inline
def whole_and_part(value: float) -> tuple[int, float]:
    whole = int(value) - int(value < float(int(value)))
    return int(whole), value - float(whole)


@inline
def nearest(value: float) -> int:
    return whole_and_part(value + 0.5)[0]


@inline
def followed(block: int, shift: int, size: int) -> tuple[int, int]:
    """Along one axis, a block's cells that have neighbours, both here and where they were."""
    return max(block * BLOCK, 1, -shift), min((block + 1) * BLOCK, size - 1, size - 1 - shift)


@inline
def nearness(dy: int, dx: int) -> float:
    """How much say a block has in one that lies so far from it."""
    spread = 1.0 + 0.5 * float(dy * dy + dx * dx)
    return 1.0 / (spread * spread)


@inline
def square_at(plane: Array, y: int, x: int) -> Four:
    """In reading order."""
    return plane[y, x], plane[y, x + 1], plane[y + 1, x], plane[y + 1, x + 1]


@inline
def least(four: Four) -> float:
    return min(four[0], four[1], four[2], four[3])


@inline
def shade_of(colour: Colour) -> float:
    return 0.25 * (colour[0] + 2.0 * colour[1] + colour[2])
