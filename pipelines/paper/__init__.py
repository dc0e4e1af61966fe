"""`preset=paper`: both papers as published."""

import numpy as np
from numpy.typing import NDArray

from deglare.gpu.language import Array
from deglare.pipelines.paper.candidates import find_candidates
from deglare.pipelines.paper.diffuse import subtract_specular
from deglare.pipelines.paper.labels import label_glare
from deglare.pipelines.paper.ring_fill import fill_rings
from deglare.pipelines.preset import GLARE, Preset, Stats, step


class Paper(Preset):
    @step
    def mask(self) -> Array:
        if self.given_mask is not None:
            return self.counted(self.given_mask, GLARE)
        return self.counted(label_glare(self.frame, find_candidates(self.frame)), GLARE)

    @step
    def repaired(self) -> Array:
        return self.frame.device.copy(self.mask)

    @step
    def filled(self) -> Array:
        return fill_rings(self.frame, self.mask)

    @step
    def diffuse(self) -> Array:
        where = self.frame.opaque if self.given_mask is None else self.given_mask
        return subtract_specular(self.frame, where=where, strength=self.strength)

    def stats(self, tally: NDArray[np.int32]) -> Stats:
        if not self.computed("mask"):  # this preset's diffuse image needs none
            return {}
        return dict.fromkeys(("glare_fraction", "repaired_fraction"), self.share(tally[GLARE]))
