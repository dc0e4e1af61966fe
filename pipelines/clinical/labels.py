"""The mixture decides which cells hold glare, and how white a pixel in them must be.

EM runs on each candidate's score and saturation. A component is glare if its mean score says so,
not because of its rank, so a frame has from none to four of them. Busy tissue forms broad
components of its own, and so raises the score that glare needs.
"""

from dataclasses import dataclass

import numpy as np

from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.background import Background
from deglare.pipelines.clinical.clutter import least_green
from deglare.pipelines.clinical.domes import CLIPPED
from deglare.pipelines.clinical.patches import DOME, wide_nearby
from deglare.pipelines.clinical.support import Support, is_supported
from deglare.pipelines.clinical.thumbnail import (
    GREEN,
    PEAK,
    WHITENESS,
    Thumbnail,
    cell_colour,
    in_view,
    level_at,
    peak_beside,
    whiteness_at,
)
from deglare.pipelines.frame import TINY
from deglare.pipelines.mixture import (
    BINS,
    COMPONENTS,
    MASS,
    MEAN_U,
    bin_centre,
    bin_of,
    empty_histogram,
    fit_mixture,
    most_probable,
)
from deglare.pipelines.preset import GLARE_COMPONENTS, UNREPAIRED

# score = (whiteness - the tissue's) + PEAK_WEIGHT (the peak beside it - whiteness)
#         + BRIGHTNESS_WEIGHT whiteness
PEAK_WEIGHT = 0.28
BRIGHTNESS_WEIGHT = 0.16
GLARE_SCORE = 0.22
CANDIDATE_SHARE = 0.4
LEEWAY = 0.3
"""The mixture may raise the score that glare needs by this share, and never lowers it."""
ITERATIONS = 5

OVER_WIDE = 0.07
"""Off a dome, glare must stand above any wide area beside it, or it takes that area's edge."""
LEAST_SEED = 20

_STEPS = 16  # in the search for the boundary between labels
_NEVER = 9.0


@dataclass(frozen=True)
class Labels:
    seeds: Array
    """Where a cell holds glare, its excess whiteness in levels; else 0."""
    floor: Array
    """There, the whiteness above which a pixel is glare."""


def label_cells(
    thumbnail: Thumbnail, background: Background, support: Support, *, demand: float
) -> Labels:
    device, levels, tally = thumbnail.device, thumbnail.levels, thumbnail.tally
    needed = GLARE_SCORE * demand
    offsets, bins = thumbnail.plane(np.float32), thumbnail.plane(np.int16)
    histogram, bounds = empty_histogram(device), device.empty((BINS,))
    thumbnail.run(score_cells, levels, support.tissue, needed, offsets, bins)
    thumbnail.run(count_candidates, bins, histogram)
    tissue, glare = (CANDIDATE_SHARE * needed, 0.35), (2.75 * needed, 0.1)
    mixture = fit_mixture(
        device, histogram, first=tissue, last=glare, spread=0.06, iterations=ITERATIONS
    )
    device.run(find_bounds, (1, BINS), mixture, needed, bounds, tally)
    labels = Labels(seeds=thumbnail.plane(), floor=device.empty(thumbnail.tiles.shape))
    scene = levels, background.wide, background.roughness, support.tissue, support.cores
    thumbnail.run(label, *scene, offsets, bins, bounds, labels.seeds, labels.floor, tally)
    return labels


@inline
def score_slope() -> float:
    """The score is this times a pixel's whiteness, plus its cell's offset."""
    return 1.0 - PEAK_WEIGHT + BRIGHTNESS_WEIGHT


@kernel(cost=2)
def score_cells(
    y: int, x: int, levels: Array, tissue: Array, needed: float, offsets: Array, bins: Array
) -> None:
    """A candidate's bin is stored plus one, so that 0 is no candidate."""
    beside = float(peak_beside(levels, y, x))
    offset = (PEAK_WEIGHT * beside - float(whiteness_at(tissue, y, x))) / 255.0
    score = score_slope() * level_at(levels, PEAK, y, x) + offset
    r, g, b = cell_colour(levels, y, x)
    saturation = 1.0 - min(r, g, b) / (max(r, g, b) + TINY) + 2e-5  # keeps a half off a bin's edge
    offsets[y, x] = offset
    is_candidate = in_view(levels, y, x) & (score > CANDIDATE_SHARE * needed)
    bins[y, x] = bin_of(score, saturation) + 1 if is_candidate else 0


@kernel()
def count_candidates(y: int, x: int, bins: Array, histogram: Array) -> None:
    if bins[y, x] != 0:
        atomic_add(histogram, int(bins[y, x]) - 1, 1)


@inline
def is_glare(mixture: Array, j: int, needed: float) -> bool:
    return float(mixture[j, MASS]) >= 0.5 and float(mixture[j, MEAN_U]) > needed


@kernel()
def find_bounds(
    _: int, column: int, mixture: Array, needed: float, bounds: Array, tally: Array
) -> None:
    """For one saturation, the lowest score down to which the MAP label stays glare."""
    components = 0
    for j in range(COMPONENTS):
        components += int(is_glare(mixture, j, needed))
    bound = needed * (1.0 + LEEWAY)
    for step in range(1, _STEPS + 1):
        score = needed * (1.0 + LEEWAY * (1.0 - step / _STEPS))
        if not is_glare(mixture, most_probable(mixture, score, bin_centre(column)), needed):
            break
        bound = score
    bounds[column] = bound if components > 0 else _NEVER
    if column == 0:
        tally[GLARE_COMPONENTS] = components


@kernel(cost=2)
def label(
    y: int,
    x: int,
    levels: Array,
    wide: Array,
    roughness: Array,
    tissue: Array,
    cores: Array,
    offsets: Array,
    bins: Array,
    bounds: Array,
    seeds: Array,
    floor: Array,
    tally: Array,
) -> None:
    if bins[y, x] != 0 and is_supported(cores, y, x):
        least = (bounds[(int(bins[y, x]) - 1) % BINS] - offsets[y, x]) / score_slope()
        on_dome = cores[y, x] == DOME
        if not on_dome:
            least = max(least, min(wide_nearby(wide, y, x) / 255 + OVER_WIDE, CLIPPED))
        green = least_green(roughness, tally, y, x, on_dome)
        own = int(levels[WHITENESS, y, x])
        least = max(least, green - (int(levels[GREEN, y, x]) - own) / 255)
        if level_at(levels, PEAK, y, x) > least:
            floor[y, x] = least
            seeds[y, x] = max(own - whiteness_at(tissue, y, x), LEAST_SEED)
            return
    if level_at(levels, WHITENESS, y, x) > CLIPPED:
        atomic_add(tally, UNREPAIRED, 1)
