"""`convolution.convolve` for the CPU, by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016).

A patch of 6x6 inputs is spread into 36 components. Each is multiplied by a matrix of its own, and
the products are gathered into 4x4 outputs: 36 multiplications where the taps would take 144. A
batch of patches goes through all three steps while it is in the cache.
"""

# mypy: disable-error-code="untyped-decorator"

from typing import Any

from deglare.gpu.convolution import GROUP, MOST_CHANNELS
from deglare.gpu.cpu_linking import inlined, without_aliasing
from deglare.gpu.cpu_primitives import scratch
from deglare.gpu.cpu_vectors import load, store
from deglare.gpu.device import TILE_HEIGHT

BATCH = 12
"""Patches; and the sums that AVX2's sixteen registers hold, with room for weights and an input."""
ROW = BATCH * GROUP
"""Floats of one component and one group, in a batch."""
SPREAD, PRODUCTS, PATCH = 36 * BATCH * MOST_CHANNELS, 36 * ROW, 36 * GROUP


@inlined
def index_of(y: int, x: int, group: int, layout: tuple[int, int, int]) -> int:
    _, width, groups = layout
    return ((y * groups + group) * width + x) * GROUP


@inlined
def load_six(floats: Any, at: int, step: int) -> Any:
    first = load(floats, at), load(floats, at + step), load(floats, at + 2 * step)
    at += 3 * step
    return first, (load(floats, at), load(floats, at + step), load(floats, at + 2 * step))


@inlined
def store_spread(floats: Any, at: int, step: int, six: Any) -> None:
    """Times Bᵀ."""
    (a, b, c), (d, e, f) = six
    even, odd, near, far = e - 4 * c, d - 4 * b, d - b, e - c
    store(floats, at, 4 * (a - c) + far)
    store(floats, at + step, even + odd)
    store(floats, at + 2 * step, even - odd)
    store(floats, at + 3 * step, far + 2 * near)
    store(floats, at + 4 * step, far - 2 * near)
    store(floats, at + 5 * step, (f - d) - 4 * near)


@inlined
def store_gathered(floats: Any, at: int, step: int, six: Any) -> None:
    """Times Aᵀ."""
    (a, b, c), (d, e, f) = six
    near_sum, near_gap, far_sum, far_gap = b + c, b - c, d + e, d - e
    store(floats, at, a + near_sum + far_sum)
    store(floats, at + step, near_gap + 2 * far_gap)
    store(floats, at + 2 * step, near_sum + 4 * far_sum)
    store(floats, at + 3 * step, near_gap + 8 * far_gap + f)


@inlined
def spread_patch(
    source: Any, layout: Any, y: int, x: int, group: int, spread: Any, to: int
) -> None:
    height, width, groups = layout
    patch, corner, step = scratch(PATCH), index_of(y - 1, x - 1, group, layout), groups * ROW
    if 0 < y < height - 4 and 0 < x < width - 4:
        for k in range(0, 6 * GROUP, GROUP):
            store_spread(patch, k, 6 * GROUP, load_six(source, corner + k, groups * width * GROUP))
    else:
        for k in range(36):
            store(patch, k * GROUP, 0)
        for qy in range(max(y - 1, 0), min(y + 5, height)):
            for qx in range(max(x - 1, 0), min(x + 5, width)):
                value = load(source, index_of(qy, qx, group, layout))
                store(patch, ((qy - y + 1) * 6 + qx - x + 1) * GROUP, value)
        for k in range(0, 6 * GROUP, GROUP):
            store_spread(patch, k, 6 * GROUP, load_six(patch, k, 6 * GROUP))
    for k in range(6):
        store_spread(spread, to + 6 * k * step, step, load_six(patch, 6 * k * GROUP, GROUP))


@inlined
def multiply_block(
    spread: Any, inputs: int, weights: Any, outputs: int, products: Any, at: Any, wide: int
) -> None:
    """One component's products for `wide` groups of outputs, from `at` on.

    It takes so few patches at a time that their sums fill the registers, once the loops over them
    are unrolled. A weight then serves several patches, and an input several groups.
    """
    component, first_group = at
    sums, tall = scratch(ROW), BATCH // wide
    for first in range(0, ROW, tall * GROUP):
        for k in range(BATCH):
            store(sums, k * GROUP, 0)
        for source in range(component * inputs, (component + 1) * inputs):
            for lane in range(GROUP):
                row = (source * GROUP + lane) * outputs + first_group
                for k in range(BATCH):
                    weight = load(weights, (row + k % wide) * GROUP)
                    product = weight * spread[source * ROW + first + k // wide * GROUP + lane]
                    store(sums, k * GROUP, load(sums, k * GROUP) + product)
        for k in range(BATCH):
            to = (first_group + k % wide) * PRODUCTS + component * ROW + first + k // wide * GROUP
            store(products, to, load(sums, k * GROUP))


@inlined
def multiply(spread: Any, inputs: int, weights: Any, outputs: int, products: Any) -> None:
    """`inputs` and `outputs` count groups."""
    for component in range(36):
        if outputs & 1:
            multiply_block(spread, inputs, weights, outputs, products, (component, 0), 3)
        for group in range(3 * (outputs & 1), outputs, 2):
            multiply_block(spread, inputs, weights, outputs, products, (component, group), 2)


@inlined
def gather_patch(products: Any, start: int, bias: Any, floor: float, patch: Any) -> None:
    """Leaves 4x4 outputs in `patch`, whose rows stay six long."""
    for k in range(6):
        store_gathered(patch, k * GROUP, 6 * GROUP, load_six(products, start + k * ROW, 6 * ROW))
    for row in range(0, 24 * GROUP, 6 * GROUP):
        store_gathered(patch, row, GROUP, load_six(patch, row, GROUP))
        for at in range(row, row + 4 * GROUP, GROUP):
            store(patch, at, max(load(patch, at) + bias, floor))


@inlined
def store_patch(patch: Any, y: int, x: int, group: int, result: Any, layout: Any) -> None:
    """What overhangs is zeroed in `patch`, so that it is never the largest."""
    for dy in range(4):
        for dx in range(4):
            at = (6 * dy + dx) * GROUP
            if y + dy < layout[0] and x + dx < layout[1]:
                store(result, index_of(y + dy, x + dx, group, layout), load(patch, at))
            else:
                store(patch, at, 0)


@inlined
def store_largest(patch: Any, y: int, x: int, group: int, coarser: Any, layout: Any) -> None:
    for dy in range(min(2, layout[0] - y)):
        for dx in range(min(2, layout[1] - x)):
            at = 2 * (6 * dy + dx) * GROUP
            upper = max(load(patch, at), load(patch, at + GROUP))
            lower = max(load(patch, at + 6 * GROUP), load(patch, at + 7 * GROUP))
            store(coarser, index_of(y + dy, x + dx, group, layout), max(upper, lower))


@inlined
def add_enlarged(patch: Any, y: int, x: int, group: int, finer: Any, layout: Any) -> None:
    for dy in range(min(8, layout[0] - y)):
        for dx in range(min(8, layout[1] - x)):
            to = index_of(y + dy, x + dx, group, layout)
            store(finer, to, load(finer, to) + load(patch, (6 * (dy >> 1) + (dx >> 1)) * GROUP))


@without_aliasing
def run_band(
    band: int,
    rows: int,
    _columns: int,
    _active: Any,
    source: Any,
    height: int,
    width: int,
    source_groups: int,
    _taps: Any,
    transformed: Any,
    biases: Any,
    floor: float,
    result: Any,
    groups: int,
    coarser: Any,
    finer: Any,
    finer_height: int,
    finer_width: int,
) -> None:
    """The grid's bands share out the batches."""
    across, bands = (width + 3) // 4, (rows + TILE_HEIGHT - 1) // TILE_HEIGHT
    patches = across * ((height + 3) // 4)
    batches = (patches + BATCH - 1) // BATCH
    spread, products, patch = scratch(SPREAD), scratch(SPREAD), scratch(PATCH)
    given, own = (height, width, source_groups), (height, width, groups)
    coarse, fine = (
        ((height + 1) // 2, (width + 1) // 2, groups),
        (finer_height, finer_width, groups),
    )
    for batch in range(band * batches // bands, (band + 1) * batches // bands):
        for k in range(BATCH):  # patches past the last are zeros, below the picture
            row, column = divmod(batch * BATCH + k, across)
            for group in range(source_groups):
                spread_patch(
                    source, given, 4 * row, 4 * column, group, spread, group * ROW + k * GROUP
                )
        multiply(spread, source_groups, transformed, groups, products)
        for group in range(groups):
            for k in range(min(BATCH, patches - batch * BATCH)):
                row, column = divmod(batch * BATCH + k, across)
                start, bias = group * PRODUCTS + k * GROUP, load(biases, group * GROUP)
                gather_patch(products, start, bias, floor, patch)
                store_patch(patch, 4 * row, 4 * column, group, result, own)
                if len(coarser):
                    store_largest(patch, 2 * row, 2 * column, group, coarser, coarse)
                add_enlarged(patch, 8 * row, 8 * column, group, finer, fine)
