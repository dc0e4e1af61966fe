"""`preset=clinical`: for now the papers' steps, with the subtraction confined to the mask."""

from deglare.gpu.language import Array
from deglare.pipelines.paper import Paper
from deglare.pipelines.paper.diffuse import subtract_specular
from deglare.pipelines.preset import step


class Clinical(Paper):
    @step
    def diffuse(self) -> Array:
        return subtract_specular(self.frame, where=self.mask, strength=self.strength)
