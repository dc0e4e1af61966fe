"""PNG."""

import imagecodecs
import numpy as np

from deglare.app.files.picture import Picture


def write_png(picture: Picture) -> bytes:
    samples = picture.samples
    if picture.alpha is not None:
        samples = np.dstack((samples, picture.alpha))
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(samples), 1))
