"""A network's layer: 3x3 taps over all channels, a bias and a floor.

The kernel here sums the taps as they are, which suits a GPU's many threads. The CPU runs
`cpu_convolution` in its place, which gives the same sums with a quarter of the multiplications.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from deglare.gpu.device import Device, Shape, cells_across
from deglare.gpu.language import Array, inline, kernel

GROUP = 8
"""Channels that lie side by side in memory."""
MOST_CHANNELS = 48
WINOGRAD_G = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)

Four: TypeAlias = tuple[float, float, float, float]


class Channels(NamedTuple):
    values: Array
    """Flat: rows, each of groups, each of columns, each of GROUP channels."""
    shape: Shape
    groups: int

    @classmethod
    def empty(cls, device: Device, shape: Shape, groups: int) -> Self:
        return cls(device.empty((shape[0] * groups * shape[1] * GROUP,)), shape, groups)


@dataclass(frozen=True)
class Layer:
    """Weights, in the order in which each device reads them."""

    taps: Array
    transformed: Array
    biases: Array
    floor: float

    @classmethod
    def of(cls, taps: Array, biases: Array, *, floor: float) -> Self:
        """`taps` is outputs x inputs x 3 x 3. Both counts are multiples of GROUP."""
        outputs, inputs = taps.shape[:2]
        assert inputs <= MOST_CHANNELS
        assert GROUP < outputs <= MOST_CHANNELS
        in_fours = taps.reshape(-1, GROUP, inputs // 4, 4, 9).transpose(0, 2, 4, 1, 3)
        spread = (WINOGRAD_G @ taps @ WINOGRAD_G.T).reshape(outputs, inputs, 36)
        arrays = in_fours, spread.T, biases
        flat = [np.ascontiguousarray(array, np.float32).ravel() for array in arrays]
        return cls(flat[0], flat[1], flat[2], floor)


def apply_layer(
    device: Device,
    layer: Layer,
    source: Channels,
    *,
    coarser: Channels | None = None,
    finer: Channels | None = None,
) -> Channels:
    """The largest of each 2x2 of the result is also stored in `coarser`, which needs a floor of 0;
    and the result, enlarged, is added to `finer`."""
    result = Channels.empty(device, source.shape, len(layer.biases) // GROUP)
    nothing = Channels.empty(device, (0, 0), 0)
    coarser, finer = coarser or nothing, finer or nothing
    down, across = cells_across(source.shape, 2, 2)
    device.run(
        convolve,
        (down * result.groups, across * GROUP // 2),
        source.values,
        source.shape[0],
        source.shape[1],
        source.groups,
        device.constant(layer.taps),
        device.constant(layer.transformed),
        device.constant(layer.biases),
        layer.floor,
        result.values,
        result.groups,
        coarser.values,
        finer.values,
        finer.shape[0],
        finer.shape[1],
    )
    return result


@inline
def index_of(y: int, x: int, group: int, groups: int, width: int) -> int:
    return ((y * groups + group) * width + x) * GROUP


@inline
def four_at(values: Array, at: int, inside: bool) -> Four:
    four = 0.0, 0.0, 0.0, 0.0
    if inside:
        four = values[at], values[at + 1], values[at + 2], values[at + 3]
    return four


@inline
def dot(total: float, a: Four, b: Four) -> float:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inline
def tapped(sums: Four, left: Four, right: Four, taps: Array, at: int) -> Four:
    """`sums` are two channels of a left place, and then of a right one."""
    one, other = four_at(taps, at, True), four_at(taps, at + 4, True)
    return (
        dot(sums[0], left, one),
        dot(sums[1], left, other),
        dot(sums[2], right, one),
        dot(sums[3], right, other),
    )


@inline
def row_tapped(
    sums: Four, source: Array, at: int, inside: bool, x: int, width: int, taps: Array, tap: int
) -> Four:
    a, b = four_at(source, at - GROUP, inside and x > 0), four_at(source, at, inside)
    c = four_at(source, at + GROUP, inside and x + 1 < width)
    d = four_at(source, at + 2 * GROUP, inside and x + 2 < width)
    partial = tapped(tapped(sums, a, b, taps, tap), b, c, taps, tap + 4 * GROUP)
    return tapped(partial, c, d, taps, tap + 8 * GROUP)


@kernel(cost=100)
def convolve(
    row: int,
    column: int,
    source: Array,
    height: int,
    width: int,
    source_groups: int,
    taps: Array,
    _transformed: Array,
    biases: Array,
    floor: float,
    result: Array,
    groups: int,
    coarser: Array,
    finer: Array,
    finer_height: int,
    finer_width: int,
) -> None:
    """A position is two channels of 2x2 places."""
    y, group, x, lane = 2 * (row // groups), row % groups, 2 * (column >> 2), 2 * (column & 3)
    one, other = biases[group * GROUP + lane], biases[group * GROUP + lane + 1]
    upper, lower = (one, other, one, other), (one, other, one, other)
    for four in range(2 * source_groups):
        for dy in range(3):
            at = index_of(y + dy, x, four >> 1, source_groups, width) + 4 * (four & 1)
            above, is_above = at - source_groups * width * GROUP, 0 < y + dy <= height
            tap = 4 * (((group * 2 * source_groups + four) * 3 + dy) * 3 * GROUP + lane)
            upper = row_tapped(upper, source, above, is_above, x, width, taps, tap)
            lower = row_tapped(lower, source, at, y + dy < height, x, width, taps, tap)
    for k in range(2):
        largest = 0.0
        for corner in range(4):
            sums, qy, qx = upper if corner < 2 else lower, y + (corner >> 1), x + (corner & 1)
            left, right = sums[1] if k > 0 else sums[0], sums[3] if k > 0 else sums[2]
            value = max(right if corner & 1 else left, floor)
            if qy < height and qx < width:
                result[index_of(qy, qx, group, groups, width) + lane + k] = value
                largest = max(largest, value)
            for part in range(4):
                fy, fx = 2 * qy + (part >> 1), 2 * qx + (part & 1)
                if fy < finer_height and fx < finer_width:
                    finer[index_of(fy, fx, group, groups, finer_width) + lane + k] += value
        if coarser.shape[0] > 0:
            coarser[index_of(y >> 1, x >> 1, group, groups, (width + 1) >> 1) + lane + k] = largest
