"""Judges each connected patch of white as a whole, so that none is half removed.

The edges, grain and narrow parts of an instrument are as sharp as glints, and so are those of
gauze, fat and overexposure. But their patch is large, or is the fringe of a wide white area.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.language import Array, atomic_add, atomic_max, atomic_min, inline, kernel
from deglare.pipelines.clinical.thumbnail import (
    GREEN,
    WHITENESS,
    Thumbnail,
    level_at,
    view_scale,
    whiteness_at,
)

GLINT, DOME, STRUCTURE = 1, 2, 4
"""What a cell can be the core of."""

PATCH_HEIGHT = 64
"""Levels above the wide background; on pale tissue, half the way to white is enough."""
LEAST_PATCH_HEIGHT = 12
BRIGHT = 0.81
"""In green, which tinted lamps and cameras spare the most."""
LARGEST_PATCH = 900.0
"""In bright cells: a disc a little over a tenth of the view wide."""
DIM_BULK = 2
JOINT_BULK = 15
"""What a dim cell counts for, and one that joins a wide white area."""
JOINT_REACH = 3
DULL_GREEN = 224
CELLS_PER_CORE = 8
LONGEST_DULL = 18.0
SLENDER = 3.0
"""A patch with no brighter green is a plaque with sharp tips if its cores are sparser than this,
and a thread or a wire if it is longer than this, with a length squared of so many areas."""
LEAST_TOP = 50
PLATEAU = 0.7
"""A highlight is completed down to this share of its top's height."""

_ENTRIES = 10
_AREA, _JOINTS, _BULK, _BRIGHT_CORES, _CORES, _TOP, _TOP_GREEN, _DOWN, _LEFT, _RIGHT = range(10)


@dataclass(frozen=True)
class Patches:
    parents: Array
    """A forest over flat cell indices, with a tree for each patch. 0, in the margin, is none."""
    sums: Array
    """Zeroed entries for each cell of a patch, in which its root can count."""


def find_patches(thumbnail: Thumbnail, wide: Array) -> Patches:
    device, (down, across) = thumbnail.device, thumbnail.tiles.shape
    parents = device.zeros((down * across,), np.int32)
    sums = device.empty((_ENTRIES * down * across,), np.int32)
    thumbnail.run(start_patches, thumbnail.levels, wide, parents)
    thumbnail.run(join_patches, across, parents, sums)
    return Patches(parents, sums)


def judge_patches(thumbnail: Thumbnail, wide: Array, cores: Array, tissue: Array) -> None:
    """In `cores`, mark what is no highlight as STRUCTURE, and complete the bright highlights.

    Inside a large highlight, `tissue` has risen with it, and is put back to the wide background.
    """
    patches = find_patches(thumbnail, wide)
    scene = thumbnail.levels, wide, patches.parents, patches.sums, cores
    thumbnail.run(weigh_patches, *scene)
    thumbnail.run(mark_patches, *scene, tissue, thumbnail.tally)


@inline
def wide_nearby(wide: Array, y: int, x: int) -> int:
    """The whiteness of the whitest wide area beside a cell."""
    down = max(whiteness_at(wide, y - JOINT_REACH, x), whiteness_at(wide, y + JOINT_REACH, x))
    across = max(whiteness_at(wide, y, x - JOINT_REACH), whiteness_at(wide, y, x + JOINT_REACH))
    return max(down, across)


@kernel()
def start_patches(y: int, x: int, levels: Array, wide: Array, parents: Array) -> None:
    under, index = whiteness_at(wide, y, x), y * levels.shape[2] + x
    height = max(min(PATCH_HEIGHT, (255 - under) >> 1), LEAST_PATCH_HEIGHT)
    parents[index] = index if int(levels[WHITENESS, y, x]) > under + height else 0


@inline
def root_of(parents: Array, index: int) -> int:
    """A stale parent is still an ancestor, so other threads may move trees meanwhile."""
    root, parent = int(index), int(parents[index])
    while parent != root:
        root, parent = parent, int(parents[parent])
    return root


@inline
def unite(parents: Array, a: int, b: int) -> None:
    """Without locks. A patch's root ends up as its first cell, in whatever order threads run."""
    one, other = int(a), int(b)
    while one != other:
        first, second = root_of(parents, one), root_of(parents, other)
        later, other = max(first, second), min(first, second)
        displaced = int(atomic_min(parents, later, other))
        one = other if displaced == later else displaced  # another thread was first: join its tree


@kernel(cost=2)
def join_patches(y: int, x: int, across: int, parents: Array, sums: Array) -> None:
    index = y * across + x
    if parents[index] == 0:
        return
    for entry in range(_ENTRIES):
        sums[_ENTRIES * index + entry] = 0
    if parents[index - 1] != 0:
        unite(parents, index, index - 1)
    for above in range(index - across - 1, index - across + 2):
        if parents[above] != 0:
            unite(parents, index, above)


@kernel(cost=2)
def weigh_patches(
    y: int, x: int, levels: Array, wide: Array, parents: Array, sums: Array, cores: Array
) -> None:
    index = y * levels.shape[2] + x
    if parents[index] == 0:
        return
    root, own = root_of(parents, index), int(levels[WHITENESS, y, x])
    parents[index] = root
    is_joint = 2 * wide_nearby(wide, y, x) > whiteness_at(wide, y, x) + own
    is_bright = level_at(levels, GREEN, y, x) > BRIGHT
    first = _ENTRIES * root
    atomic_add(sums, first + _AREA, 1)
    atomic_add(sums, first + _JOINTS, int(is_joint))
    atomic_add(sums, first + _BULK, JOINT_BULK if is_joint else 1 if is_bright else DIM_BULK)
    atomic_add(sums, first + _BRIGHT_CORES, int(is_bright and cores[y, x] != 0))
    atomic_add(sums, first + _CORES, int(cores[y, x] != 0))
    atomic_max(sums, first + _TOP, own)
    atomic_max(sums, first + _DOWN, y - root // levels.shape[2])
    atomic_max(sums, first + _LEFT, root % levels.shape[2] - x)
    atomic_max(sums, first + _RIGHT, x - root % levels.shape[2])
    atomic_max(sums, first + _TOP_GREEN, int(levels[GREEN, y, x]))


@inline
def is_structure(sums: Array, first: int, scale: float) -> bool:
    area = int(sums[first + _AREA])
    is_large = float(sums[first + _BULK]) > LARGEST_PATCH * scale * scale
    is_fringe = 2 * int(sums[first + _JOINTS]) > area
    is_flat = area > CELLS_PER_CORE * max(int(sums[first + _CORES]), 1)
    down, across = float(sums[first + _DOWN]), float(sums[first + _LEFT] + sums[first + _RIGHT])
    longest = LONGEST_DULL * scale
    is_long = down * down + across * across > max(longest * longest, SLENDER * float(area))
    is_dull = int(sums[first + _TOP_GREEN]) <= DULL_GREEN
    return is_large or is_fringe or (is_dull and (is_flat or is_long))


@kernel(cost=2)
def mark_patches(
    y: int,
    x: int,
    levels: Array,
    wide: Array,
    parents: Array,
    sums: Array,
    cores: Array,
    tissue: Array,
    tally: Array,
) -> None:
    first = _ENTRIES * int(parents[y * levels.shape[2] + x])
    if first == 0:
        return
    under = whiteness_at(wide, y, x)
    height, top = int(levels[WHITENESS, y, x]) - under, int(sums[first + _TOP]) - under
    is_high = top > LEAST_TOP and height > int(PLATEAU * float(top) + 0.05)
    if is_structure(sums, first, view_scale(tally)):
        cores[y, x] = STRUCTURE
    elif is_high and sums[first + _BRIGHT_CORES] > 0:
        cores[y, x] = DOME
        if 2 * (whiteness_at(tissue, y, x) - under) > height:
            for channel in range(3):
                tissue[channel, y, x] = wide[channel, y, x]
