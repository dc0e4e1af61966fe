"""Lays a schedule's scratch buffers out in one block, where those that never meet share memory."""

from bisect import insort
from collections.abc import Collection

from deglare.gpu.schedule import Buffer, Step

ALIGNMENT = 64


def lay_out(steps: list[Step], slots: Collection[int]) -> tuple[dict[int, int], int]:
    """Each slot's offset, and the block's size. The lowest gap that fits is the likeliest to be
    in the cache."""
    lives: dict[int, tuple[int, int, int]] = {}
    for index, step in enumerate(steps):
        for value in step.arguments:
            if type(value) is Buffer and value.slot in slots:
                size, first, _ = lives.get(value.slot) or (value.nbytes, index, index)
                lives[value.slot] = size, first, index
    offsets, total = {}, 0
    taken: list[tuple[int, int, int]] = []  # start, end and last step, by start
    for slot, (size, first, last) in lives.items():
        taken, offset = [piece for piece in taken if piece[2] >= first], 0
        for start, end, _ in taken:
            if offset + size <= start:
                break
            offset = end
        end = offset + -(-size // ALIGNMENT) * ALIGNMENT
        insort(taken, (offset, end, last))
        offsets[slot], total = offset, max(total, end)
    return offsets, total
