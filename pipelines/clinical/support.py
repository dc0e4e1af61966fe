"""Says where glare is possible at all, and against which background it is measured there.

Excess whiteness alone also marks every pale lesion. So a cell can be glare only beside a glint, or
on a dome of strong light.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.background import Background
from deglare.pipelines.clinical.domes import Domes
from deglare.pipelines.clinical.filters import largest_nearby
from deglare.pipelines.clinical.patches import DOME, GLINT, STRUCTURE, judge_patches
from deglare.pipelines.clinical.thumbnail import Thumbnail, whiteness_at

DOME_REACH = 6.0
STRONG_LIGHT = 0.14
"""Under a dimmer dome the tissue shows, so that light is subtracted and not filled over."""
WEAK_LIGHT = 0.05
CONTAMINATED = 0.15
"""By how much the usual background must exceed the wide one to have risen with the dome."""


@dataclass(frozen=True)
class Support:
    cores: Array
    """GLINT, DOME, STRUCTURE or 0."""
    tissue: Array
    """The colour that each cell would have without glare."""


def find_support(
    thumbnail: Thumbnail, background: Background, glints: Array, domes: Domes, *, demand: float
) -> Support:
    summits = largest_nearby(thumbnail, domes.tops, reach=DOME_REACH)
    support = Support(thumbnail.plane(), thumbnail.plane(np.uint8, 3))
    found, backgrounds = (glints, domes.light, summits), (background.usual, background.wide)
    thumbnail.run(mark_cores, *found, *backgrounds, demand, support.cores, support.tissue)
    judge_patches(thumbnail, background.wide, support.cores, support.tissue)
    return support


@inline
def cores_in_row(cores: Array, y: int, x: int) -> int:
    left = int(cores[y, x - 2]) | int(cores[y, x - 1])
    return left | int(cores[y, x]) | int(cores[y, x + 1]) | int(cores[y, x + 2])


@inline
def is_supported(cores: Array, y: int, x: int) -> bool:
    """Whether a core lies within two cells, and no structure does."""
    above = cores_in_row(cores, y - 2, x) | cores_in_row(cores, y - 1, x)
    below = cores_in_row(cores, y + 1, x) | cores_in_row(cores, y + 2, x)
    return 0 < (above | cores_in_row(cores, y, x) | below) < STRUCTURE


@kernel()
def mark_cores(
    y: int,
    x: int,
    glints: Array,
    light: Array,
    summits: Array,
    usual: Array,
    wide: Array,
    demand: float,
    cores: Array,
    tissue: Array,
) -> None:
    by_dome = float(summits[y, x]) > STRONG_LIGHT * demand * 255.0
    on_dome = by_dome & (float(light[y, x]) > WEAK_LIGHT * 255.0)
    cores[y, x] = DOME if on_dome else GLINT * int(glints[y, x])
    risen = float(whiteness_at(usual, y, x) - whiteness_at(wide, y, x)) > CONTAMINATED * 255.0
    for c in range(3):
        level, lower = int(usual[c, y, x]), min(int(usual[c, y, x]), int(wide[c, y, x]))
        tissue[c, y, x] = lower if by_dome & risen else level
