"""`preset=clinical`: the papers' steps, with guards that spare pale tissue."""

import numpy as np
from numpy.typing import NDArray

from deglare.gpu.device import Tiles
from deglare.gpu.language import Array
from deglare.pipelines.clinical.background import Background, estimate_background
from deglare.pipelines.clinical.captions import exclude_captions
from deglare.pipelines.clinical.diffuse import Subtraction, subtract_light
from deglare.pipelines.clinical.domes import Domes, find_domes
from deglare.pipelines.clinical.filters import blur
from deglare.pipelines.clinical.given import GivenHoles, open_given, paint_border
from deglare.pipelines.clinical.glints import find_glints
from deglare.pipelines.clinical.holes import Holes, no_holes
from deglare.pipelines.clinical.labels import Labels, label_cells
from deglare.pipelines.clinical.light import GLINT_WEIGHT, SHEEN_WEIGHT, lamp_colour, weigh_lamp
from deglare.pipelines.clinical.mask import Mask, draw_mask, measure_nearness
from deglare.pipelines.clinical.rim import GLOW_SIGMA, open_rims
from deglare.pipelines.clinical.smooth_fill import fill_smoothly
from deglare.pipelines.clinical.support import Support, find_support
from deglare.pipelines.clinical.thumbnail import Thumbnail
from deglare.pipelines.clinical.veil import SHEEN_SIGMA, estimate_veil
from deglare.pipelines.clinical.view import View, find_view, thumbnail_of
from deglare.pipelines.preset import (
    GLARE,
    GLARE_COMPONENTS,
    IN_VIEW,
    REPAIRED,
    UNREPAIRED,
    Preset,
    Stats,
    step,
)

SENSITIVITY_RANGE = 1.6
"""Sensitivity 0 asks this many times the usual evidence, and 1 that much less."""
RIM_TENSION = 4.0
"""What is left of a rim slopes up into its hole, and a slack fill would make that a ghost."""
RIM_SWEEPS = 4, 6, 6, 4
GIVEN_TENSION = 0.05
GIVEN_SWEEPS = 6, 10, 8, 6, 4, 4, 4
"""A caller's holes can be of any size, so more levels are relaxed."""


class Clinical(Preset):
    """Detects glare. Each step runs when a later one first reads it."""

    @step
    def view(self) -> View:
        return find_view(self.frame)

    @step
    def thumbnail(self) -> Thumbnail:
        thumbnail = thumbnail_of(self.frame.device, self.view, self.tally)
        exclude_captions(thumbnail, self.view.whole)
        return thumbnail

    @step
    def background(self) -> Background:
        return estimate_background(self.thumbnail)

    @step
    def demand(self) -> float:
        return float(SENSITIVITY_RANGE ** (1 - 2 * self.sensitivity))

    @step
    def glints_and_domes(self) -> tuple[Array, Domes]:
        """Glints give a first lamp colour, by which domes are found; their sheen refines it."""
        thumbnail, background = self.thumbnail, self.background
        glints = find_glints(thumbnail, background, demand=self.demand)
        weigh_lamp(thumbnail, background.usual, glints, weight=GLINT_WEIGHT)
        domes = find_domes(thumbnail, background, demand=self.demand)
        weigh_lamp(thumbnail, background.wide, domes.sheen, weight=SHEEN_WEIGHT)
        return glints, domes

    @step
    def support(self) -> Support:
        found = self.glints_and_domes
        return find_support(self.thumbnail, self.background, *found, demand=self.demand)

    @step
    def labels(self) -> Labels:
        return label_cells(self.thumbnail, self.background, self.support, demand=self.demand)

    @step
    def drawn(self) -> Mask:
        return draw_mask(self.frame, self.thumbnail, self.labels)

    @step
    def mask(self) -> Array:
        return self.drawn.pixels

    @step
    def glow(self) -> Array:
        return blur(self.thumbnail, self.labels.seeds, sigma=GLOW_SIGMA)

    @step
    def holes(self) -> Holes:
        holes = no_holes(self.frame, self.view)
        open_rims(
            self.frame,
            self.thumbnail,
            holes,
            tissue=self.support.tissue,
            roughness=self.background.roughness,
            glow=self.glow,
            nearness=measure_nearness(self.frame, self.drawn),
        )
        return holes

    @step
    def filled(self) -> Array:
        return fill_smoothly(self.frame, self.holes, tension=RIM_TENSION, sweeps=RIM_SWEEPS)

    @step
    def subtraction(self) -> Subtraction:
        haze = blur(self.thumbnail, self.glints_and_domes[1].sheen, sigma=SHEEN_SIGMA)
        subtraction, tiles = self.subtract(haze, holes_only=False)
        self.counted(subtraction.touched, REPAIRED, tiles)
        return subtraction

    @step
    def diffuse(self) -> Array:
        return self.subtraction.diffuse

    @step
    def repaired(self) -> Array:
        return self.subtraction.touched

    def subtract(self, haze: Array, *, holes_only: bool) -> tuple[Subtraction, Tiles]:
        tiles = Tiles(self.frame.shape, self.frame.device.copy(self.holes.tiles.active))
        veil = estimate_veil(
            self.thumbnail,
            tissue=self.background.wide,
            haze=haze,
            glow=self.glow,
            pixel_tiles=tiles,
        )
        subtraction = subtract_light(
            self.frame,
            self.thumbnail,
            veil,
            filled=self.filled,
            roles=self.holes.roles,
            over=tiles,
            holes_only=holes_only,
            strength=self.strength,
        )
        return subtraction, tiles

    def stats(self, tally: NDArray[np.int32]) -> Stats:
        stats: Stats = {"glare_fraction": self.share(tally[GLARE])}
        if self.computed("subtraction"):
            stats["repaired_fraction"] = self.share(tally[REPAIRED])
        if self.computed("labels"):
            stats["unrepaired_fraction"] = self.share(int(tally[UNREPAIRED]) * self.view.cell**2)
            stats["glare_components"] = int(tally[GLARE_COMPONENTS])
        if self.computed("glints_and_domes"):
            stats["field_of_view_fraction"] = self.share(int(tally[IN_VIEW]) * self.view.cell**2)
            stats["light_colour"] = [round(channel, 3) for channel in lamp_colour(tally)]
        return stats


class ClinicalWithMask(Clinical):
    """Repairs exactly the pixels of a caller's mask."""

    @step
    def mask(self) -> Array:
        assert self.given_mask is not None
        return self.counted(self.given_mask, GLARE)

    @step
    def opened(self) -> tuple[Holes, GivenHoles]:
        holes = no_holes(self.frame, self.view)
        return holes, open_given(self.frame, self.view, self.mask, holes)

    @step
    def holes(self) -> Holes:
        return self.opened[0]

    @step
    def glow(self) -> Array:
        return blur(self.thumbnail, self.opened[1].seeds, sigma=GLOW_SIGMA)

    @step
    def filled(self) -> Array:
        filled = fill_smoothly(self.frame, self.holes, tension=GIVEN_TENSION, sweeps=GIVEN_SWEEPS)
        paint_border(self.frame, self.view, self.mask, self.opened[1], filled)
        return filled

    @step
    def diffuse(self) -> Array:
        _ = self.glints_and_domes  # for the lamp's colour
        return self.subtract(self.glow, holes_only=True)[0].diffuse

    @step
    def repaired(self) -> Array:
        return self.frame.device.copy(self.mask)

    def stats(self, tally: NDArray[np.int32]) -> Stats:
        return super().stats(tally) | {"repaired_fraction": self.share(tally[GLARE])}
