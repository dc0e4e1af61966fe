"""A small copy of the frame, on which everything slow is estimated.

It has about the same number of cells whatever the frame's size, so a length in cells is a share of
the frame.
"""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np

from deglare.gpu.device import Device, Shape, Tiles, cells_across
from deglare.gpu.language import Array, inline, kernel, sweep
from deglare.pipelines.frame import Colour, Frame, clamp, colour_at
from deglare.pipelines.tiles import activate, no_tiles, tiles_above

MOST_CELLS = 480 * 360
MOST_CELLS_ACROSS = 1024

RED, GREEN, BLUE, PEAK = range(4)
"""PEAK is the whiteness, min(R, G, B), of a cell's whitest pixel, so that a glint smaller than a
cell still shows."""


@dataclass(frozen=True)
class Thumbnail:
    device: Device
    cell: int
    """A cell's side, in pixels."""
    levels: Array
    """uint8 planes, RED to PEAK. Transparent pixels count as black."""

    @property
    def shape(self) -> Shape:
        return self.levels.shape[1:]


def cell_size(shape: Shape) -> int:
    return ceil(max(sqrt(shape[0] * shape[1] / MOST_CELLS), max(shape) / MOST_CELLS_ACROSS))


def shrink(frame: Frame, cell: int) -> Thumbnail:
    """Rows go first: that pass sees every pixel."""
    device, pixels, cells = frame.device, frame.pixels, cells_across(frame.shape, cell, cell)
    if frame.has_transparency:
        pixels = device.empty(pixels.shape, pixels.dtype)
        device.run(black_out, pixels.shape, frame.pixels, frame.opaque, pixels)
    rows = device.empty((cells[0], frame.shape[1]), np.uint32)
    dealt, levels = device.empty((cell, *cells), np.uint32), device.empty((4, *cells), np.uint8)
    device.run(merge_rows, rows.shape, pixels, frame.white, cell, rows)
    device.run(deal_columns, cells, rows, dealt)
    device.run(merge_columns, cells, dealt, frame.shape[1], levels)
    return Thumbnail(device, cell, levels)


def stretched(device: Device, planes: Array, cell: int, shape: Shape) -> Array:
    """Every value of `interpolated`. One axis at a time, since a gather costs ten loads."""
    count, down, _ = planes.shape
    rows, result = device.empty((count, down, shape[1])), device.empty((count, *shape))
    device.run(stretch_across, rows.shape[1:], planes, cell, rows)
    device.run(stretch_down, shape, rows, cell, result)
    return result


def tiles_under(frame: Frame, cell: int, planes: Array, plane: int, least: float) -> Tiles:
    """The frame's tiles in which a plane's `interpolated` value may exceed `least`."""
    device, tiles = frame.device, no_tiles(frame.device, frame.shape)
    cells = tiles_above(device, planes, plane, least)
    device.run(activate_under, cells, planes, plane, least, cell, tiles.active)
    return tiles


@inline
def level_at(levels: Array, channel: int, y: int, x: int) -> float:
    return float(levels[channel, y, x]) * (1.0 / 255.0)


@inline
def cell_colour(levels: Array, y: int, x: int) -> Colour:
    return level_at(levels, RED, y, x), level_at(levels, GREEN, y, x), level_at(levels, BLUE, y, x)


@inline
def pixels_of(index: int, cell: int, size: int) -> tuple[int, int]:
    """The range of pixels under a cell, along one axis of `size`."""
    return index * cell, min((index + 1) * cell, size)


@inline
def cell_under(at: int, cell: int) -> int:
    return int((float(at) + 0.5) / float(cell))  # `//` would not vectorise


@inline
def footprint(y: int, x: int, cell: int) -> tuple[int, int, int, int]:
    """Top, left, bottom and right of the pixels whose `interpolated` value a cell affects."""
    half = cell >> 1
    return y * cell - half, x * cell - half, (y + 1) * cell + half, (x + 1) * cell + half


@inline
def between_centres(at: int, cell: int, cells: int) -> tuple[int, int, float]:
    """The cells on either side of a pixel, and how far it lies towards the second."""
    place = clamp((float(at) + 0.5) / float(cell) - 0.5, 0.0, float(cells - 1))
    return int(place), min(int(place) + 1, cells - 1), place - float(int(place))


@inline
def interpolated(planes: Array, plane: int, cell: int, y: int, x: int) -> float:
    """A plane's value under a pixel, bilinear between the centres of cells."""
    top, bottom, down = between_centres(y, cell, planes.shape[1])
    left, right, across = between_centres(x, cell, planes.shape[2])
    upper = planes[plane, top, left] * (1.0 - across) + planes[plane, top, right] * across
    lower = planes[plane, bottom, left] * (1.0 - across) + planes[plane, bottom, right] * across
    return float(upper + (lower - upper) * down)


@kernel(cost=2)
def activate_under(
    y: int, x: int, planes: Array, plane: int, least: float, cell: int, active: Array
) -> None:
    if planes[plane, y, x] > least:
        top, left, bottom, right = footprint(y, x, cell)
        activate(active, top, left, bottom, right)


@kernel(cost=6)
def stretch_across(row: int, x: int, planes: Array, cell: int, rows: Array) -> None:
    left, right, share = between_centres(x, cell, planes.shape[2])
    for plane in sweep(planes.shape[0]):
        first = planes[plane, row, left]
        rows[plane, row, x] = first + (planes[plane, row, right] - first) * share


@kernel(cost=2)
def stretch_down(y: int, x: int, rows: Array, cell: int, result: Array) -> None:
    top, bottom, share = between_centres(y, cell, rows.shape[1])
    for plane in sweep(rows.shape[0]):
        first = rows[plane, top, x]
        result[plane, y, x] = first + (rows[plane, bottom, x] - first) * share


@kernel()
def black_out(y: int, x: int, pixels: Array, opaque: Array, shown: Array) -> None:
    shown[y, x] = int(pixels[y, x]) if opaque[y, x // 3] else 0


@inline
def packed(level: float, channel: int) -> int:
    return int(level + 0.501) << 8 * channel  # just over a half: ties round alike on every device


@inline
def unpacked(word: int, channel: int) -> float:
    return float(word >> 8 * channel & 255)


@kernel(cost=6)
def merge_rows(row: int, x: int, pixels: Array, white: float, cell: int, rows: Array) -> None:
    """The four levels share a word, so that they are dealt at once."""
    count = min(cell, pixels.shape[0] - row * cell)
    red, green, blue, peak = 0.0, 0.0, 0.0, 0.0
    for k in sweep(count):
        r, g, b = colour_at(pixels, 1.0, row * cell + k, x)
        red, green, blue, peak = red + r, green + g, blue + b, max(peak, min(r, g, b))
    unit = 255.0 / white
    mean = unit / float(count)
    colour = packed(red * mean, RED) | packed(green * mean, GREEN) | packed(blue * mean, BLUE)
    rows[row, x] = colour | packed(peak * unit, PEAK)


@kernel(cost=2)
def deal_columns(row: int, column: int, rows: Array, dealt: Array) -> None:
    """A plane for each of a cell's columns, so that the next pass needs no gather."""
    for k in sweep(dealt.shape[0]):
        x = column * dealt.shape[0] + k
        dealt[k, row, column] = int(rows[row, x]) if x < rows.shape[1] else 0


@kernel(cost=4)
def merge_columns(row: int, column: int, dealt: Array, width: int, levels: Array) -> None:
    red, green, blue, peak = 0.0, 0.0, 0.0, 0.0
    for k in sweep(dealt.shape[0]):
        word = int(dealt[k, row, column])
        red, green = red + unpacked(word, RED), green + unpacked(word, GREEN)
        blue, peak = blue + unpacked(word, BLUE), max(peak, unpacked(word, PEAK))
    left, right = pixels_of(column, dealt.shape[0], width)
    unit, half = 1.0 / float(right - left), 0.499  # ties go down here, and up in the rows
    levels[RED, row, column] = int(red * unit + half)
    levels[GREEN, row, column] = int(green * unit + half)
    levels[BLUE, row, column] = int(blue * unit + half)
    levels[PEAK, row, column] = int(peak)
