"""Stage 3, the mixture: EM learns what glare looks like in this frame, and decides each cell.

The guide knows shapes, but not this camera or this tissue. Its evidence shares out the cells that
might be glare between two classes, and EM fits two Gaussians to each, over how white a cell is and
how far it has risen from its tissue towards white. By Bayes' rule, their likelihood ratio then
corrects the guide's odds.
"""

from math import exp, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deglare.gpu.language import Array, atomic_add, inline, kernel
from deglare.pipelines.clinical.guide import CANDIDATE, GLARE, THING, chance
from deglare.pipelines.clinical.highlights import APART, CLIPPED, CORE, FLAT, RIM, judge_whole
from deglare.pipelines.clinical.light import (
    blanching,
    find_white,
    headroom,
    weigh_lamp,
    white_level,
)
from deglare.pipelines.clinical.scene import Scene
from deglare.pipelines.clinical.thumbnail import PEAK, Thumbnail, cell_colour, level_at
from deglare.pipelines.clinical.tissue import tissue_at
from deglare.pipelines.clinical.witnesses import find_witnesses
from deglare.pipelines.frame import Colour, clamp
from deglare.pipelines.mixture import (
    LAYER,
    MASS,
    bin_of,
    empty_histogram,
    fit_mixture,
    log_density,
)
from deglare.pipelines.tiles import tiles_above

CAUTION = 1.1
"""The guide is trained to understate its log odds, by about this much."""
THING_FREE, THING_DOUBT = -2.6, 1.3
"""Above those log odds of a thing, a cell's odds of glare fall at this rate."""
BLANCHING_DOUBT = 3.0
"""By this they fall where a dim cell is paler than its tissue without being any brighter."""
ITERATIONS = 4
LEAST_VARIANCE = 0.003
EMPHASIS, MOST_CORRECTION = 1.5, 4.0
"""The two classes share their doubtful cells, and so look more alike than they are."""
FEW_CELLS = 200.0
"""With this much glare to learn from, EM's likelihood ratio and the usual one count equally."""
USUAL_WHITENESS, USUAL_SLOPE = 0.65, 10.0
LEAST_RISE, CORE_RISE = 0.08, 0.5
"""How far a cell has risen from its tissue towards white, on a rim and in a core."""

_CELL = 64.0  # counts in the histogram
_TISSUE, _GLARE = 0, 2  # each class's first component


def learn_scene(thumbnail: Thumbnail, view: Array, evidence: Array, tissue: Array) -> Scene:
    device, white = thumbnail.device, find_white(thumbnail, evidence)
    histogram = empty_histogram(device, layers=2)
    candidates = tiles_above(device, evidence, GLARE, CANDIDATE)
    device.run(share_out, candidates, thumbnail.levels, evidence, tissue, white, histogram)
    mixture = fit_mixture(
        device,
        histogram,
        first=(0.3, 0.0),
        last=(1.0, 1.0),
        spread=0.25,
        iterations=ITERATIONS,
        least_variance=LEAST_VARIANCE,
    )
    return Scene(view, white, weigh_lamp(thumbnail, evidence, tissue, white), mixture, candidates)


def weigh_cells(
    thumbnail: Thumbnail, scene: Scene, evidence: Array, tissue: Array, *, bias: float
) -> Array:
    """The log odds that each cell holds glare, as `highlights.judge_whole` gives them."""
    device, cells = thumbnail.device, thumbnail.shape
    odds, parts = device.empty(cells), device.empty(cells, np.uint8)
    known, corrections = (thumbnail.levels, evidence, tissue, scene.white), device.empty(cells)
    device.run(correct, scene.candidates, *known, scene.mixture, corrections)
    device.run(weigh, cells, *known, corrections, bias, odds, parts)
    witnesses = find_witnesses(thumbnail, scene, evidence)
    return judge_whole(device, odds, parts, evidence, witnesses)


def glare_components(mixture: NDArray[Any]) -> int:
    """How many of the glare's Gaussians hold a cell or more."""
    return sum(mass >= _CELL for mass in mixture[_GLARE:, MASS].tolist())


@inline
def features(levels: Array, tissue: Colour, white: Array, y: int, x: int) -> tuple[float, float]:
    peak, top = level_at(levels, PEAK, y, x), white_level(white)
    under = min(tissue[0], tissue[1], tissue[2])
    return min(peak / top, 1.0), clamp((peak - under) / max(top - under, 0.1), 0.0, 1.0)


@kernel(cost=3)
def share_out(
    y: int, x: int, levels: Array, evidence: Array, tissue: Array, white: Array, histogram: Array
) -> None:
    """The glare's share is squared, so that it is learnt from the sure cells."""
    if evidence[GLARE, y, x] > CANDIDATE:
        whiteness, rise = features(levels, tissue_at(tissue, y, x), white, y, x)
        glare = chance(evidence[GLARE, y, x] + CAUTION)
        atomic_add(histogram, bin_of(whiteness, rise), int(_CELL * (1.0 - glare)))
        atomic_add(histogram, LAYER + bin_of(whiteness, rise), int(_CELL * glare * glare))


@inline
def class_mass(mixture: Array, first: int) -> float:
    return float(mixture[first, MASS] + mixture[first + 1, MASS])


@inline
def log_likelihood(mixture: Array, first: int, u: float, v: float) -> float:
    a, b = log_density(mixture, first, u, v), log_density(mixture, first + 1, u, v)
    return max(a, b) + log((1.0 + exp(-abs(a - b))) / (class_mass(mixture, first) + 1.0))


@inline
def log_ratio(mixture: Array, u: float, v: float) -> float:
    ratio = log_likelihood(mixture, _GLARE, u, v) - log_likelihood(mixture, _TISSUE, u, v)
    learnt = clamp(EMPHASIS * ratio, -MOST_CORRECTION, MOST_CORRECTION)
    usual = clamp(USUAL_SLOPE * (u - USUAL_WHITENESS), -MOST_CORRECTION, MOST_CORRECTION)
    cells = class_mass(mixture, _GLARE) / _CELL
    return usual + (learnt - usual) * cells / (cells + FEW_CELLS)


@kernel(cost=4)
def correct(
    y: int,
    x: int,
    levels: Array,
    evidence: Array,
    tissue: Array,
    white: Array,
    mixture: Array,
    corrections: Array,
) -> None:
    under = tissue_at(tissue, y, x)
    u, rise = features(levels, under, white, y, x)
    doubt = BLANCHING_DOUBT * blanching(cell_colour(levels, y, x), under, white) * (1.0 - rise)
    fade = clamp(evidence[GLARE, y, x] - CANDIDATE, 0.0, 1.0)  # no step where the candidates end
    corrections[y, x] = fade * (log_ratio(mixture, u, rise) - doubt)


@kernel(cost=2)
def weigh(
    y: int,
    x: int,
    levels: Array,
    evidence: Array,
    tissue: Array,
    white: Array,
    corrections: Array,
    bias: float,
    odds: Array,
    parts: Array,
) -> None:
    prior, correction = float(evidence[GLARE, y, x]), float(corrections[y, x])
    correction = correction if prior > CANDIDATE else 0.0
    rise = features(levels, tissue_at(tissue, y, x), white, y, x)[1]
    r, g, b = cell_colour(levels, y, x)
    clips = headroom(max(r, g, b) + level_at(levels, PEAK, y, x) - min(r, g, b), white) < 1.0
    doubt = THING_DOUBT * clamp(evidence[THING, y, x] - THING_FREE, 0.0, 1.5)
    odds[y, x] = prior + CAUTION + correction + bias - doubt
    outer = APART if odds[y, x] < 0.0 else RIM if rise > LEAST_RISE else FLAT
    is_core = (rise > CORE_RISE) & ((prior > CANDIDATE) | (evidence[THING, y, x] > 0.0))
    parts[y, x] = (CLIPPED if clips else CORE) if is_core else outer
