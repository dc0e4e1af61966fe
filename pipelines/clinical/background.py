"""The tissue with glare taken out, by a cascade of medians, and how rough that tissue is.

A median leaves edges and slopes where they are, so only what is narrow stands out against it.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.language import Array, kernel
from deglare.pipelines.clinical.filters import blur, median
from deglare.pipelines.clinical.thumbnail import WHITENESS, Thumbnail, whiteness_at
from deglare.pipelines.frame import clamp

NEAR_SPACING = 2.0
WIDE_SPACING = 5.0
ROUGHNESS_SIGMA = 5.0
DEEPEST_DIP = 0.15


@dataclass(frozen=True)
class Background:
    usual: Array
    """Without glints, or clusters of them."""
    wide: Array
    """Without anything up to a tenth of the view wide."""
    roughness: Array
    """How far the cells around dip below the usual. Texture dips; glare does not."""


def estimate_background(thumbnail: Thumbnail) -> Background:
    near = median(thumbnail, thumbnail.levels, spacing=NEAR_SPACING)
    usual = median(thumbnail, near, spacing=NEAR_SPACING, slant=1)
    wide = median(thumbnail, usual, spacing=WIDE_SPACING)
    dips = thumbnail.plane(np.float32)
    thumbnail.run(measure_dips, thumbnail.levels, usual, dips)
    return Background(usual, wide, blur(thumbnail, dips, sigma=ROUGHNESS_SIGMA))


@kernel()
def measure_dips(y: int, x: int, levels: Array, usual: Array, dips: Array) -> None:
    dip = (whiteness_at(usual, y, x) - int(levels[WHITENESS, y, x])) / 255
    dips[y, x] = clamp(dip, 0.0, DEEPEST_DIP)
