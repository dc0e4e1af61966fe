"""Glare too wide to be sharp: domes of light that clip, or that add the lamp's colour.

A lesion trades red for green and blue, and shading adds the tissue's own colour. A pale fold or a
bright instrument runs on, and so does overexposure wider than a tenth of the view: a dome falls
away on every side.
"""

from dataclasses import dataclass

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.background import Background
from deglare.pipelines.clinical.light import FULL_SCALE, balanced, lamp_colour, linear
from deglare.pipelines.clinical.thumbnail import (
    GREEN,
    WHITENESS,
    Thumbnail,
    cell_colour,
    level_at,
    peak_beside,
    view_scale,
    whiteness_at,
)
from deglare.pipelines.frame import TINY, Colour, clamp

CLIPPED = 0.92
BLEACHED = 0.85
BLEACHED_HEIGHT = 0.25
"""Some processors clip short of white, and to yellow: red and green this high, on a tall dome."""
LAMP_LIKENESS = 0.72
"""The least ratio of the weakest channel's gain to the strongest's, in the lamp's light."""
PALER_BY = 0.1
"""That ratio must also exceed the tissue's own by this, or the gain may be shading."""
BLIND_CREDIT = 0.5
"""How much a gain counts where a channel has clipped, and its colour is only partly known."""

FOOT_RADIUS = 12.0
INNER_FOOT = 0.55
"""Each ray is also read at this share of the radius, in case something bright lies beyond."""
SHOULDER_RADIUS = 6.0
FALL = 0.55
"""The share of its height by which a dome must fall."""
CLIPPED_FALL = 0.15
FALL_PER_ROUGHNESS = 2.5
DIMMEST_SHEEN = 0.05
SHEEN_VOTE = 0.2
"""No cell counts for more light than this, so that a wide dome outweighs a bright speck."""

CLIPPED_LIGHT = 255


@dataclass(frozen=True)
class Domes:
    light: Array
    """The linear light, in levels, that each cell gains in the lamp's colour; or CLIPPED_LIGHT."""
    tops: Array
    """The same, where the cell is high on a dome."""
    sheen: Array
    """The same, where that dome does not clip."""


def find_domes(thumbnail: Thumbnail, background: Background, *, demand: float) -> Domes:
    domes = Domes(thumbnail.plane(), thumbnail.plane(), thumbnail.plane())
    tissue = background.wide, background.roughness
    planes = domes.light, domes.tops, domes.sheen
    thumbnail.run(mark_domes, thumbnail.levels, *tissue, thumbnail.tally, demand, *planes)
    return domes


@inline
def lamplight(colour: Colour, tissue: Colour, seen: tuple[bool, bool, bool]) -> float:
    """The light that a balanced colour adds to its tissue, if that light is white; else 0."""
    r, g, b = colour[0] - tissue[0], colour[1] - tissue[1], colour[2] - tissue[2]
    most = max(r, g, b)
    least = min(r if seen[0] else most, g if seen[1] else most, b if seen[2] else most)
    own = min(tissue[0], tissue[1], tissue[2]) / (max(tissue[0], tissue[1], tissue[2]) + TINY)
    return least if least > most * max(LAMP_LIKENESS, own + PALER_BY) else 0.0


@inline
def added_light(levels: Array, wide: Array, tally: Array, y: int, x: int) -> float:
    """White light counts too, since compression tints the lamp's estimate towards the tissue."""
    r, g, b = cell_colour(levels, y, x)
    colour, tissue, lamp = linear((r, g, b)), linear(cell_colour(wide, y, x)), lamp_colour(tally)
    seen = r < FULL_SCALE, g < FULL_SCALE, b < FULL_SCALE
    light = max(
        lamplight(colour, tissue, seen),
        lamplight(balanced(colour, lamp), balanced(tissue, lamp), seen),
    )
    return light if max(r, g, b) < FULL_SCALE else light * BLIND_CREDIT


@inline
def on_cross(
    levels: Array, y: int, x: int, radius: float, sine: float, cosine: float
) -> tuple[int, int, int, int]:
    """The whiteness at one angle and its quarter turns."""
    dy, dx = int(radius * sine + 0.5), int(radius * cosine + 0.5)
    return (
        int(levels[WHITENESS, y + dy, x + dx]),
        int(levels[WHITENESS, y - dy, x - dx]),
        int(levels[WHITENESS, y + dx, x - dy]),
        int(levels[WHITENESS, y - dx, x + dy]),
    )


@inline
def foot_on_cross(levels: Array, y: int, x: int, radius: float, sine: float, cosine: float) -> int:
    a = on_cross(levels, y, x, radius, sine, cosine)
    b = on_cross(levels, y, x, radius * INNER_FOOT, sine, cosine)
    return max(min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))


@inline
def highest_foot(levels: Array, y: int, x: int, radius: float) -> float:
    """The whiteness that all of sixteen rays fall to."""
    highest = max(
        foot_on_cross(levels, y, x, radius, 0.0, 1.0),
        foot_on_cross(levels, y, x, radius, 0.383, 0.924),
        foot_on_cross(levels, y, x, radius, 0.707, 0.707),
        foot_on_cross(levels, y, x, radius, 0.924, 0.383),
    )
    return highest / 255


@inline
def highest_shoulder(levels: Array, y: int, x: int, radius: float) -> int:
    a, b = on_cross(levels, y, x, radius, 0.0, 1.0), on_cross(levels, y, x, radius, 0.707, 0.707)
    return max(a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3])


@kernel(cost=4)
def mark_domes(
    y: int,
    x: int,
    levels: Array,
    wide: Array,
    roughness: Array,
    tally: Array,
    demand: float,
    light: Array,
    tops: Array,
    sheen: Array,
) -> None:
    scale, level = view_scale(tally), int(levels[WHITENESS, y, x])
    own = level / 255
    height = own - whiteness_at(wide, y, x) / 255
    fall = own - highest_foot(levels, y, x, FOOT_RADIUS * scale)
    peaked = level > highest_shoulder(levels, y, x, SHOULDER_RADIUS * scale)
    domed = peaked & (fall > FALL * height + FALL_PER_ROUGHNESS * roughness[y, x])

    added = clamp(added_light(levels, wide, tally, y, x), 0.0, 0.99)
    r, g, _ = cell_colour(levels, y, x)
    bleached = (min(r, g) > BLEACHED) & (g > level_at(wide, GREEN, y, x) + 0.1)
    clipped = ((own > CLIPPED) & (height > 0.04)) | (bleached & (height > BLEACHED_HEIGHT))
    amount = CLIPPED_LIGHT if clipped else int(added * 255.0)
    is_sheen = (
        domed & (peak_beside(levels, y, x) / 255 <= CLIPPED) & (added > DIMMEST_SHEEN * demand)
    )
    light[y, x] = amount
    tops[y, x] = amount if (fall > CLIPPED_FALL if clipped else domed) else 0
    sheen[y, x] = int(min(added, SHEEN_VOTE) * 255.0) if is_sheen else 0
