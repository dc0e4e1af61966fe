"""`preset=clinical`, in five stages: scene, guide, mixture, holes and repair.

Each stage returns values and changes no argument. It runs when a later one first reads it.
"""

from dataclasses import replace

from deglare.gpu.language import Array
from deglare.pipelines.clinical.diffuse import Subtraction, subtract_light
from deglare.pipelines.clinical.fill import Fill, fill_smoothly
from deglare.pipelines.clinical.given import GivenHoles, open_given, paint_border
from deglare.pipelines.clinical.guide import consult_guide
from deglare.pipelines.clinical.holes import Holes, left_unfilled, open_holes
from deglare.pipelines.clinical.light import lamp_colour
from deglare.pipelines.clinical.mask import Mask, draw_mask
from deglare.pipelines.clinical.mixture import glare_components, learn_scene, weigh_cells
from deglare.pipelines.clinical.scene import Scene, find_view
from deglare.pipelines.clinical.thumbnail import Thumbnail, cell_size, shrink
from deglare.pipelines.clinical.tissue import estimate_tissue
from deglare.pipelines.clinical.veil import estimate_veil
from deglare.pipelines.options import InputError
from deglare.pipelines.preset import (
    GLARE,
    IN_VIEW,
    REPAIRED,
    UNREPAIRED,
    Preset,
    Readings,
    Stats,
    step,
)

SENSITIVITY_RANGE = 7.0
"""From sensitivity 0 to 1, the log odds of glare rise by this much."""
RIM_TENSION = 30.0
"""What is left of a rim slopes into its hole. A slack fill would make that a ghost or a stain."""
RIM_AGREEMENT = 0.03
RIM_SWEEPS = 4, 6, 6, 4
WIDE_CELL = 3
"""Pixels. With such cells a rim fades over several pixels, and hides a fill made at half size."""
GIVEN_TENSION = 0.05
GIVEN_SWEEPS = 6, 10, 8, 6, 4, 4, 4
"""A caller's holes can be of any size, so more levels are relaxed."""


class Clinical(Preset):
    """Detects glare."""

    @property
    def bias(self) -> float:
        return SENSITIVITY_RANGE * (self.sensitivity - 0.5)

    # 1. Scene

    @step
    def thumbnail(self) -> Thumbnail:
        return shrink(self.frame, cell_size(self.frame.shape))

    @step
    def view(self) -> Array:
        return self.counted(find_view(self.thumbnail), IN_VIEW)

    # 2. Guide

    @step
    def evidence(self) -> Array:
        return consult_guide(self.thumbnail, self.view)

    @step
    def tissue(self) -> Array:
        return estimate_tissue(self.thumbnail, self.evidence)

    # 3. Mixture

    @step
    def scene(self) -> Scene:
        return learn_scene(self.thumbnail, self.view, self.evidence, self.tissue)

    @step
    def odds(self) -> Array:
        return weigh_cells(self.thumbnail, self.scene, self.evidence, self.tissue, bias=self.bias)

    @step
    def drawn(self) -> Mask:
        drawn = draw_mask(self.frame, self.thumbnail, self.odds)
        self.counted(drawn.pixels, GLARE, drawn.tiles)
        return drawn

    @step
    def mask(self) -> Array:
        return self.drawn.pixels

    @step
    def probability(self) -> Array:
        return self.drawn.probability

    # 4. Holes

    @step
    def holes(self) -> Holes:
        cells = self.evidence, self.tissue, self.odds
        holes = open_holes(self.frame, self.thumbnail, *cells, self.drawn)
        self.counted(left_unfilled(self.frame, self.drawn, holes), UNREPAIRED, self.drawn.tiles)
        return holes

    # 5. Repair

    @step
    def filled(self) -> Array:
        return fill_smoothly(
            self.frame,
            self.holes,
            tension=RIM_TENSION,
            sweeps=RIM_SWEEPS,
            agreement=RIM_AGREEMENT,
            from_half=self.thumbnail.cell >= WIDE_CELL,
        ).pixels

    @step
    def veil(self) -> Array:
        filled, cells = replace(self.frame, pixels=self.filled), (self.evidence, self.tissue)
        return estimate_veil(filled, self.thumbnail, self.scene, *cells, bias=self.bias)

    @step
    def subtraction(self) -> Subtraction:
        subtraction = subtract_light(
            self.frame,
            self.scene,
            self.holes,
            filled=self.filled,
            veil=self.veil,
            cell=self.thumbnail.cell,
            holes_only=self.given_mask is not None,
            strength=self.strength,
        )
        self.counted(subtraction.touched, REPAIRED, subtraction.tiles)
        return subtraction

    @step
    def diffuse(self) -> Array:
        return self.subtraction.diffuse

    @step
    def repaired(self) -> Array:
        return self.subtraction.touched

    def gauges(self) -> dict[str, Array]:
        gauges = super().gauges()
        if self.computed("scene"):
            gauges |= {"lamp": self.scene.lamp, "mixture": self.scene.mixture}
        return gauges

    def stats(self, readings: Readings) -> Stats:
        tally = readings["tally"]
        stats: Stats = {"glare_fraction": self.share(tally[GLARE])}
        if self.computed("subtraction"):
            stats["repaired_fraction"] = self.share(tally[REPAIRED])
        if self.computed("drawn"):
            if self.computed("holes"):
                stats["unrepaired_fraction"] = self.share(tally[UNREPAIRED])
            stats["glare_components"] = glare_components(readings["mixture"])
        if self.computed("scene"):
            in_view = int(tally[IN_VIEW]) * self.thumbnail.cell**2
            stats["field_of_view_fraction"] = self.share(in_view)
            stats["light_colour"] = [round(share, 3) for share in lamp_colour(readings["lamp"])]
        return stats


class ClinicalWithMask(Clinical):
    """Repairs exactly the pixels of a caller's mask."""

    @step
    def mask(self) -> Array:
        assert self.given_mask is not None
        return self.counted(self.given_mask, GLARE)

    @step
    def probability(self) -> Array:
        return self.certainty()

    @step
    def opened(self) -> GivenHoles:
        return open_given(
            self.frame, self.thumbnail, self.view, self.evidence, self.tissue, self.mask
        )

    @step
    def holes(self) -> Holes:
        return self.opened.holes

    @step
    def fill(self) -> Fill:
        return fill_smoothly(self.frame, self.holes, tension=GIVEN_TENSION, sweeps=GIVEN_SWEEPS)

    @step
    def filled(self) -> Array:
        where = self.thumbnail, self.view, self.mask, self.opened.border
        return paint_border(self.frame, *where, self.fill.pixels)

    @step
    def repaired(self) -> Array:
        _ = self.fill  # which may refuse
        return self.frame.device.copy(self.mask)

    def gauges(self) -> dict[str, Array]:
        return super().gauges() | ({"starved": self.fill.starved} if self.computed("fill") else {})

    def stats(self, readings: Readings) -> Stats:
        if readings.get("starved"):
            raise InputError(
                "The mask leaves nothing to fill from: it covers all of the image that is not "
                "transparent, or all but the glare's rim. Mark only the glare, in white on black."
            )
        stats = super().stats(readings)
        return stats | {"repaired_fraction": stats["glare_fraction"]}
