"""What an output takes over from the picture that it was computed from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deglare.app.files.picture import Picture, profile_for
from deglare.pipelines.options import Output


def output_picture(output: Output, array: NDArray[Any], *, source: Picture, bits: int) -> Picture:
    """Masks become plain 8-bit grey. The rest keep the source's depth, alpha and profile."""
    if array.dtype == np.bool_:
        return Picture(samples=array[..., None] * np.uint8(255))
    colours = 1 if source.is_grey and output != "overlay" else 3
    return Picture(
        samples=array[..., :colours],
        alpha=source.alpha,
        bits=bits,
        icc_profile=profile_for(colours, source.icc_profile),
    )
