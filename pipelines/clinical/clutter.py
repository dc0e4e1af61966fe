"""Dissected tissue, gauze and steel are full of dim, sharp specks; there, glare must be bright."""

from deglare.gpu.language import Array, inline
from deglare.pipelines.clinical.filters import in_order, median_of_nine
from deglare.pipelines.clinical.thumbnail import view_scale

DIMMEST = 0.1
AMID_CLUTTER = 0.85
"""The green that glare must reach, on smooth tissue and at the most."""
PER_CLUTTER = 20.0
DOME_PER_CLUTTER = 12.0
CLUTTER_SPACING = 15.0

_FIXED_POINT = 1e6  # the median is of integers


@inline
def three_across(plane: Array, y: int, x: int, spacing: int) -> tuple[int, int, int]:
    return in_order(
        int(plane[y, x - spacing] * _FIXED_POINT),
        int(plane[y, x] * _FIXED_POINT),
        int(plane[y, x + spacing] * _FIXED_POINT),
    )


@inline
def least_green(roughness: Array, tally: Array, y: int, x: int, on_dome: bool) -> float:
    """Clutter is the median roughness far around, so that one edge running past does not count."""
    spacing = int(CLUTTER_SPACING * view_scale(tally))
    above = three_across(roughness, y - spacing, x, spacing)
    below = three_across(roughness, y + spacing, x, spacing)
    clutter = median_of_nine(above, three_across(roughness, y, x, spacing), below) / _FIXED_POINT
    return min(DIMMEST + (DOME_PER_CLUTTER if on_dome else PER_CLUTTER) * clutter, AMID_CLUTTER)
