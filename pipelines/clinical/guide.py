"""Stage 2, the guide: a small network says, for each cell, what its shape and surroundings suggest.

It was trained on rendered scenes alone. It decides nothing and paints nothing.
"""

from math import exp

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.network import run_network
from deglare.pipelines.clinical.thumbnail import PEAK, Thumbnail, cell_colour, level_at

GLARE, HOLE, THING, LIT = range(4)
"""The evidence's planes: the log odds that a cell holds glare, that glare has spoilt it, that it
lies on a thing, and that any specular light lies on it, dim sheen included."""
NEVER = -12.0
CANDIDATE = -4.0
"""Log odds above which a cell might be glare."""


def consult_guide(thumbnail: Thumbnail, view: Array) -> Array:
    """The evidence. Outside the view there is no glare, and every cell is a thing."""
    device, (down, across) = thumbnail.device, thumbnail.shape
    allocate = device.zeros if down % 2 or across % 2 else device.empty
    seen = allocate((down + down % 2, 4 * (across + across % 2)))
    device.run(show_cells, thumbnail.shape, thumbnail.levels, seen)
    said, evidence = run_network(device, seen), device.empty((4, down, across))
    device.run(note_evidence, thumbnail.shape, said, view, evidence)
    return evidence


@kernel(cost=2)
def show_cells(y: int, x: int, levels: Array, seen: Array) -> None:
    r, g, b = cell_colour(levels, y, x)
    seen[y, 4 * x], seen[y, 4 * x + 1], seen[y, 4 * x + 2] = r, g, b
    seen[y, 4 * x + 3] = level_at(levels, PEAK, y, x) - min(r, g, b)


@kernel(cost=2)
def note_evidence(y: int, x: int, said: Array, view: Array, evidence: Array) -> None:
    glare, hole = said[y, 4 * x + GLARE], said[y, 4 * x + HOLE]
    thing, lit, in_view = said[y, 4 * x + THING], said[y, 4 * x + LIT], int(view[y, x]) != 0
    evidence[GLARE, y, x] = glare if in_view else NEVER
    evidence[HOLE, y, x] = hole if in_view else NEVER
    evidence[THING, y, x] = thing if in_view else -NEVER
    evidence[LIT, y, x] = lit if in_view else NEVER


@inline
def chance(log_odds: float) -> float:
    return 1.0 / (1.0 + exp(-log_odds))
