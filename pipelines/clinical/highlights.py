"""Judges each highlight whole, so that no needle loses its tip and no pool keeps its middle.

A highlight is a connected set of cells. Its bright ones, the core, share their mean log odds.
"""

from math import sqrt

import numpy as np

from deglare.gpu.device import Device
from deglare.gpu.language import Array, atomic_add, atomic_min, inline, kernel
from deglare.pipelines.clinical.guide import GLARE, NEVER, THING
from deglare.pipelines.frame import clamp

APART, FLAT, RIM, CORE, CLIPPED = range(5)
"""A cell is in no highlight, or in one and no whiter than its tissue, somewhat whiter, much whiter,
or that and clipped."""
ODDS, VERDICT = range(2)
"""The result's planes: a cell's log odds, and its highlight's, or NEVER if it is in none."""
SURE = 0.4
"""The log odds from which a highlight is repaired. From 0 up to this it is only masked."""
LOUDEST_VOTE = 3.0
LARGEST_DULL = 60
"""Cells. A larger core that clips nowhere may be a thread or a lesion, and is never sure."""
LEAST_BAR, SLENDER = 8.0, 3.0
"""A core of so many cells, and so many times as long as wide, may be a clip or a margin. They are
as white as glare, so it is sure only if the guide's own log odds are positive."""
LEAST_SPOT, PLAIN_GLARE = 8, 2.3
"""A highlight of so many cells with no witness may be a white spot, and needs these log odds."""
PLAIN_THING = 1.0
"""A cell with higher log odds of a thing is not outvoted."""

# A highlight's sums: its cells and witnesses; its core's cells, their votes, and their moments.
_AREA, _WITNESSES, _CELLS, _CLIPPED, _ODDS, _GUIDE, _Y, _X, _YY, _XX, _XY, _SUMS = range(12)
_FAR = 64  # cells from a tree's root; no sum of squares then overflows
_VOTE = 64.0  # votes are summed as integers, which gives the same in any order


def judge_whole(
    device: Device, odds: Array, parts: Array, evidence: Array, witnesses: Array
) -> Array:
    """`parts` holds APART to CLIPPED. Without a core, a cell that is not FLAT is judged alone."""
    cells, count = parts.shape, parts.shape[0] * parts.shape[1]
    parents, votes = device.empty((count,), np.int32), device.empty((_SUMS * count,), np.int32)
    judged = device.empty((2, *cells))
    device.run(start_trees, cells, parts, parents, votes)
    device.run(join_trees, cells, parts, parents)
    device.run(cast_votes, cells, odds, parts, evidence, witnesses, parents, votes)
    device.run(read_votes, cells, odds, parts, evidence, parents, votes, judged)
    return judged


@inline
def root_of(parents: Array, index: int) -> int:
    """A stale parent is still an ancestor, so other threads may move trees meanwhile."""
    root, parent = int(index), int(parents[index])
    while parent != root:
        root, parent = parent, int(parents[parent])
    return root


@inline
def unite(parents: Array, a: int, b: int) -> None:
    """Without locks. A tree's root ends up as its first cell, in whatever order threads run."""
    one, other = int(a), int(b)
    while one != other:
        first, second = root_of(parents, one), root_of(parents, other)
        later, other = max(first, second), min(first, second)
        displaced = int(atomic_min(parents, later, other))
        one = other if displaced == later else displaced  # another thread was first: join its tree


@inline
def vote(log_odds: float) -> int:
    return int(_VOTE * clamp(log_odds, -LOUDEST_VOTE, LOUDEST_VOTE))


@inline
def is_bar(votes: Array, sums: int) -> bool:
    size = float(votes[sums + _CELLS])
    y, x = float(votes[sums + _Y]) / size, float(votes[sums + _X]) / size
    yy = float(votes[sums + _YY]) / size - y * y + 1.0 / 12.0  # a cell's own variance
    xx = float(votes[sums + _XX]) / size - x * x + 1.0 / 12.0
    xy = float(votes[sums + _XY]) / size - x * y
    gap = sqrt((yy - xx) * (yy - xx) + 4.0 * xy * xy)  # between the two principal variances
    return size >= LEAST_BAR and yy + xx + gap > SLENDER * SLENDER * (yy + xx - gap)


@kernel()
def start_trees(y: int, x: int, parts: Array, parents: Array, votes: Array) -> None:
    if parts[y, x] != APART:
        index = y * parts.shape[1] + x
        parents[index] = index
        for which in range(_SUMS):
            votes[_SUMS * index + which] = 0


@kernel(cost=2)
def join_trees(y: int, x: int, parts: Array, parents: Array) -> None:
    if parts[y, x] == APART:
        return
    index = y * parts.shape[1] + x
    if x > 0 and parts[y, x - 1] != APART:
        unite(parents, index, index - 1)
    if y > 0 and parts[y - 1, x] != APART:
        unite(parents, index, index - parts.shape[1])


@kernel(cost=2)
def cast_votes(
    y: int,
    x: int,
    odds: Array,
    parts: Array,
    evidence: Array,
    witnesses: Array,
    parents: Array,
    votes: Array,
) -> None:
    if parts[y, x] != APART:
        index = y * parts.shape[1] + x
        root = root_of(parents, index)
        parents[index] = root
        atomic_add(votes, _SUMS * root + _AREA, 1)
        if witnesses[y, x] or (parts[y, x] < CORE and odds[y, x] >= PLAIN_GLARE):
            atomic_add(votes, _SUMS * root + _WITNESSES, 1)
        if parts[y, x] >= CORE:
            sums, top = _SUMS * root, root // parts.shape[1]
            down = min(y - top, _FAR)
            across = max(min(x - root + top * parts.shape[1], _FAR), -_FAR)
            atomic_add(votes, sums + _CELLS, 1)
            atomic_add(votes, sums + _CLIPPED, int(parts[y, x] == CLIPPED))
            atomic_add(votes, sums + _ODDS, vote(odds[y, x]))
            atomic_add(votes, sums + _GUIDE, vote(evidence[GLARE, y, x]))
            atomic_add(votes, sums + _Y, down)
            atomic_add(votes, sums + _X, across)
            atomic_add(votes, sums + _YY, down * down)
            atomic_add(votes, sums + _XX, across * across)
            atomic_add(votes, sums + _XY, down * across)


@kernel(cost=2)
def read_votes(
    y: int,
    x: int,
    odds: Array,
    parts: Array,
    evidence: Array,
    parents: Array,
    votes: Array,
    judged: Array,
) -> None:
    own, verdict = float(odds[y, x]), NEVER
    if parts[y, x] != APART:
        sums = _SUMS * int(parents[y * parts.shape[1] + x])
        size = int(votes[sums + _CELLS])
        if size > 0:
            verdict = float(votes[sums + _ODDS]) / (_VOTE * float(size))
            if evidence[THING, y, x] > PLAIN_THING:
                verdict = min(verdict, own)
            if verdict <= 0.0:
                own = min(own, verdict)
            elif parts[y, x] >= CORE:
                own = max(own, verdict)
            is_dull = size > LARGEST_DULL and votes[sums + _CLIPPED] == 0
            if is_dull or (is_bar(votes, sums) and votes[sums + _GUIDE] < 0):
                verdict = min(verdict, 0.0)
        elif parts[y, x] == FLAT:
            own = NEVER
        elif own > SURE:
            verdict = own
        is_spot = votes[sums + _WITNESSES] == 0 and votes[sums + _AREA] >= LEAST_SPOT
        if is_spot and verdict < PLAIN_GLARE:
            verdict = min(verdict, 0.0)
    judged[ODDS, y, x], judged[VERDICT, y, x] = own, verdict
