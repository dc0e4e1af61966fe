"""Finds the cells that speak for their highlight's being a reflection, and no white spot in tissue.

Light scatters in tissue, so a follicle or a speck of thrush has a soft edge and seldom clips. A
reflection off the surface is as sharp as the lens allows.
"""

import numpy as np

from deglare.gpu.language import Array, inline, kernel
from deglare.pipelines.clinical.guide import CANDIDATE, GLARE
from deglare.pipelines.clinical.light import white_level
from deglare.pipelines.clinical.scene import Scene
from deglare.pipelines.clinical.thumbnail import PEAK, Thumbnail, cell_colour, level_at

SHARP, BURNT = 0.3, 0.97
"""A witness has a neighbour that lacks this share of its whiteness, or comes this near to white."""


def find_witnesses(thumbnail: Thumbnail, scene: Scene, evidence: Array) -> Array:
    device, known = thumbnail.device, (thumbnail.levels, evidence, scene.white)
    witnesses = device.zeros(thumbnail.shape, np.bool_)
    device.run(mark_witnesses, scene.candidates, *known, witnesses)
    return witnesses


@inline
def whiteness_near(levels: Array, y: int, x: int) -> float:
    inside_y, inside_x = max(min(y, levels.shape[1] - 1), 0), max(min(x, levels.shape[2] - 1), 0)
    r, g, b = cell_colour(levels, inside_y, inside_x)
    return min(r, g, b)


@kernel(cost=4)
def mark_witnesses(
    y: int, x: int, levels: Array, evidence: Array, white: Array, witnesses: Array
) -> None:
    if evidence[GLARE, y, x] > CANDIDATE:
        peak = level_at(levels, PEAK, y, x)
        along = min(whiteness_near(levels, y, x - 1), whiteness_near(levels, y, x + 1))
        dullest = min(along, whiteness_near(levels, y - 1, x), whiteness_near(levels, y + 1, x))
        witnesses[y, x] = peak - dullest >= SHARP * peak or peak >= BURNT * white_level(white)
